"""Planning a route when a follower first needs one: from the video, or from a run that shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from playalong.core.budget import Budget
from playalong.core.errors import InputError
from playalong.core.progress import stage
from playalong.core.workers import in_background, worker_count
from playalong.datasets.registration.register import DrawnVideo
from playalong.datasets.video.clip import Clip
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import FeaturizerSource
from playalong.featurizers.scenery import SceneryFeaturizer
from playalong.followers.follower import as_follower
from playalong.rewards.base import Reward
from playalong.routes.drawn import EVENLY
from playalong.routes.footage import Fitting, fitted_to
from playalong.routes.route import Route
from playalong.routes.rule import Rule
from playalong.routes.settings import RouteSettings
from playalong.workflows.inputs import Inputs

_FULL_EFFORT_MINUTES, _FULL_EFFORT_STEPS = 0.8, 20_000
_LEAST_EFFORT = 0.35
_FITTING_SHARE, _LEAST_FITTING_MINUTES = 0.8, 0.3
_FITTING_SECONDS, _PLANNING_SECONDS = 25, 5


class RoutePlanner:
    """`prepared` gets the video's route as soon as it is planned, and may change it."""

    def __init__(
        self,
        inputs: Inputs,
        budget: Budget,
        route: Route | None = None,
        prepared: Callable[[Route], Route] = lambda route: route,
    ) -> None:
        self._inputs, self._budget, self._prepared = inputs, budget, prepared
        self._reward = None if route is None else self.fresh(route)
        self._settings = inputs.changes.to("route", RouteSettings())
        self._refusal: InputError | None = None
        self._is_fitted = route is not None
        self._fitted_ahead: Callable[[], Featurizer | None] = lambda: None

    @property
    def seconds_needed(self) -> float:
        fitting = 0.0 if self._is_fitted else _FITTING_SECONDS
        return fitting + _PLANNING_SECONDS * (self._reward is None)

    @property
    def may_be_deferred(self) -> bool:
        """Whether no route has been needed yet, and the default one can be planned at any time."""
        inputs = self._inputs
        asked = inputs.featurizer, inputs.reward, inputs.rule_over(None)
        is_tuned = any(map(inputs.changes.of, ("route", "featurizer", "reward")))
        is_default = all(each is None for each in asked) and not is_tuned
        return is_default and self._reward is None and inputs.game.description is not None

    @contextmanager
    def fitting_ahead(self, workers: int | None) -> Iterator[None]:
        """Decoding needs no route and takes one core, so another can fit the featurizer."""
        inputs = self._inputs
        with inputs.game() as game:
            decodes = game.has_frames and inputs.follower in map(as_follower, ("auto", "render"))
        is_wanted = decodes and not self._is_fitted and inputs.featurizer is None
        if not is_wanted or worker_count(workers, inputs) == 1:
            yield
            return
        with in_background(RoutePlanner(inputs, self._budget)._fitted) as self._fitted_ahead:
            self._is_fitted = True
            yield

    def fresh(self, route: Route) -> Reward:
        return self._inputs.reward_for(route)

    def reward(self) -> Reward:
        if self._refusal is not None:
            raise self._refusal
        if self._reward is None:
            assert self._inputs.clip is not None
            try:
                route = self.planned(self._inputs.clip, self._featurizer())
            except InputError as error:
                self._refusal = error
                raise
            self._reward = self.fresh(self._prepared(route))
        return self._reward

    def route_of(self, video: DrawnVideo) -> Route:
        fitted = (self._reward and self._reward.route.featurizer) or self._featurizer()
        is_default = self._inputs.featurizer is None and isinstance(fitted, Featurizer)
        if video.snapshots and is_default and fitted.avatar is None:  # type: ignore[union-attr]
            fitted = None  # play from the start may never have got past an opening scene
        try:
            return self.planned(video, fitted)
        except InputError:
            if self._inputs.featurizer is not None:
                raise
            return self.planned(video, SceneryFeaturizer(), EVENLY)

    def fitted_on(self, clips: list[Clip], progress: bool = True) -> Featurizer:
        inputs = self._inputs
        with inputs.game() as game:
            (effort, minutes), tuning = self._effort_and_minutes(), inputs.changes.of("featurizer")
            fitting = Fitting(effort, minutes, inputs.seed, progress, inputs.device, tuning)
            featurizer, pace = inputs.own_featurizer(), inputs.steps_per_frame
            return fitted_to(clips, featurizer, game, fitting, pace, self._settings)[0]

    def _featurizer(self) -> FeaturizerSource | None:
        with stage("Fitting the featurizer"):
            return self._fitted_ahead() or self._inputs.own_featurizer()

    def _fitted(self) -> Featurizer | None:
        """None if the video cannot be registered."""
        assert self._inputs.clip is not None
        with suppress(InputError):
            return self.fitted_on([self._inputs.clip], progress=False)
        return None

    def _effort_and_minutes(self) -> tuple[float, float | None]:
        """For fitting, which gets less if the budget is short."""
        budget, left = self._budget, self._budget.rest().minutes
        shares = [1.0, (budget.minutes or 1e9) / _FULL_EFFORT_MINUTES]
        effort = max(_LEAST_EFFORT, min(*shares, (budget.steps or 1e9) / _FULL_EFFORT_STEPS))
        return effort, left and max(_LEAST_FITTING_MINUTES, _FITTING_SHARE * left)

    def planned(
        self,
        video: Clip | list[Clip] | DrawnVideo,
        featurizer: FeaturizerSource | None = None,
        rule: Rule | None = None,
    ) -> Route:
        inputs, (effort, minutes) = self._inputs, self._effort_and_minutes()
        with inputs.game() as game:
            route = Route.from_video(
                video,
                featurizer or inputs.own_featurizer(),
                env=game.env,
                rule=inputs.rule_over(rule) or rule,
                seed=inputs.seed,
                effort=effort,
                minutes=minutes,
                steps_per_frame=inputs.steps_per_frame,
                device=inputs.device,
                settings=self._settings,
                tuning=inputs.changes.of("featurizer"),
            )
        self._is_fitted = True
        return replace(route, game=inputs.game.description)
