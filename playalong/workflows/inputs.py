"""What `route`, `follow` and `imitate` are all given, checked once."""

import copy
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from playalong.core.errors import InputError, require_positive, require_seed, wrong_kind
from playalong.core.plugins import label, names_code
from playalong.core.storage import PathLike, is_saved, reading
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.images import ImageSequence
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import FeaturizerSource, as_featurizer, needs_fitting
from playalong.followers.follower import Follower, as_follower
from playalong.games.lineage import lineage_of
from playalong.games.maker import GameMaker, GameSource
from playalong.rewards.registry import RewardSource, describe_reward, reward_code
from playalong.routes.route import Route
from playalong.routes.rule import Rule
from playalong.workflows.resuming import identity

VideoSource = PathLike | Clip | Route
VideoSources = VideoSource | Sequence[VideoSource]
_RULES = {"default": None, "paper": Rule.paper()}
_CUT = ("start", "end", "crop")
RULE_OPTIONS = ("rule", *(field.name for field in fields(Rule)))
OPTIONS = ("featurizer", "reward", "follower", "seed", *_CUT, *RULE_OPTIONS)


@dataclass(frozen=True)
class Inputs:
    video: Clip | Route
    game: GameMaker
    featurizer: FeaturizerSource | None
    reward: RewardSource | None
    follower: Follower
    seed: int
    rule: Rule | None
    rule_changes: dict[str, Any]
    more_videos: tuple[Clip | Route, ...] = ()
    steps_per_frame: float | None = None
    device: str = "auto"
    """Where a featurizer is fitted."""

    @classmethod
    def checked(
        cls,
        video: VideoSources,
        env: GameSource | GameMaker,
        *,
        featurizer: FeaturizerSource | None = None,
        reward: RewardSource | None = None,
        follower: str | Follower | None = None,
        seed: int = 0,
        rule: Rule | str | None = None,
        steps_per_frame: float | None = None,
        **more: Any,
    ) -> "Inputs":
        """`more` is the video's start, end and crop, and changes to the rule's fields."""
        if unknown := [name for name in more if name not in OPTIONS]:
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        require_seed(seed)
        require_positive(steps_per_frame=steps_per_frame)
        given = {name: value for name, value in more.items() if value is not None}
        cut = {name: given.pop(name) for name in _CUT if name in given}
        listed = video if isinstance(video, list | tuple) and video else [video]
        first, *others = (_cut(each, cut) for each in listed)
        chosen = checked_rule(rule, **given)
        reward_code(reward)
        game = GameMaker.of(env)
        with game() as made:
            made.actions  # noqa: B018 (refuses a game that has none to choose from)
        following = as_follower(follower)
        parts = (first, game, featurizer, reward, following, seed, chosen, given, tuple(others))
        checked = cls(*parts, steps_per_frame)
        if steps_per_frame and not any(one.clip for one in checked.each()):
            raise InputError("a route's pace is settled; give --steps-per-frame with its video")
        return checked

    def each(self) -> list["Inputs"]:
        """The same, with one video apiece."""
        videos = (self.video, *self.more_videos)
        return [replace(self, video=video, more_videos=()) for video in videos]

    @property
    def clip(self) -> Clip | None:
        """None if a route was given in place of a video."""
        is_video = isinstance(self.video, Clip) and not is_saved(self.video.path, "route")
        return self.video if is_video else None  # type: ignore[return-value]

    @property
    def needs_snapshots(self) -> bool:
        return self.follower in map(as_follower, ("auto", "explore", "track"))

    def rule_over(self, usual: Rule | None) -> Rule | None:
        """None where nothing asks for any but the `usual` one."""
        if self.rule is None and not self.rule_changes:
            return None
        return replace(self.rule or usual or Rule(), **self.rule_changes)

    def own_featurizer(self) -> FeaturizerSource | None:
        """The search may refit it, and the caller's own must not change."""
        is_made = isinstance(self.featurizer, Featurizer) and self.featurizer.avatar is not None
        return copy.deepcopy(self.featurizer) if is_made else self.featurizer

    def request(self, start_from: PathLike | None = None, **more: Any) -> dict[str, Any]:
        """What a resumed command must repeat, as it reads back from JSON."""
        video, rule = self.video, self.rule_over(None)
        source = video if isinstance(video, Route) else video.path
        request: dict[str, Any] = {
            "video": _name(source),
            "cut": [getattr(video, name, None) for name in _CUT],
            "env": self.game.name,
            "seed": self.seed,
            "featurizer": _name(self.featurizer),
            "rule": rule and asdict(rule),
            "reward": describe_reward(self.reward)["name"],
            "follower": label(self.follower),
            "start_from": _name(start_from),
            "contents": {
                "video": identity(
                    source if isinstance(source, Route | ImageSequence) else Path(source)
                ),
                "env": self.game.identity,
                "featurizer": identity(self.featurizer),
                "reward": identity(reward_code(self.reward)),
                "follower": identity(self.follower),
                "start_from": identity(start_from and Path(start_from)),
            },
        }
        if self.steps_per_frame:
            request["steps_per_frame"] = self.steps_per_frame
        if self.more_videos:
            alone = [each.request() for each in self.each()]
            request["cut"] = [each["cut"] for each in alone]
            request["contents"]["video"] = [each["contents"]["video"] for each in alone]
        return json.loads(json.dumps({**request, **more}))

    def given_route(self) -> Route | None:
        """The route that came in place of a video, with the featurizer and rule asked for."""
        if self.clip is not None:
            return None
        featurizer = self.own_featurizer()
        if isinstance(self.video, Route):
            route = replace(self.video, featurizer=self.video.featurizer.copy())
        elif needs_own_code(self.video.path):
            route, featurizer = Route.load(self.video.path, featurizer=featurizer), None
        else:
            route = Route.load(self.video.path)
        route = for_game(route, self.game)
        if featurizer is not None:
            with self.game() as game:
                made = as_featurizer(featurizer, game.env)
                if needs_fitting(featurizer) and route.frames is not None:
                    made.fit([route.frames], env=game.env, seed=self.seed, device=self.device)
            route = route.rebuilt(made, self.rule_over(replace(route.rule, centre=None)))
        elif (rule := self.rule_over(route.rule)) is not None:
            route = route.rebuilt(rule=rule)
        return route.detached()


def checked_rule(rule: Rule | str | None = None, **changes: Any) -> Rule | None:
    """The rule named, without the `changes`, which are only checked."""
    if not (isinstance(rule, Rule | None) or (isinstance(rule, str) and rule in _RULES)):
        raise wrong_kind("rule", "a Rule, 'default' or 'paper'", rule)
    chosen = _RULES[rule] if isinstance(rule, str) else rule
    replace(chosen or Rule(), **changes)
    return chosen


def _cut(video: Any, cut: dict[str, Any]) -> Clip | Route:
    if not isinstance(video, str | os.PathLike | Clip | Route):
        raise wrong_kind("video", "a video's path, a Clip, a Route or a route's folder", video)
    if isinstance(video, Route):
        return video
    return replace(video if isinstance(video, Clip) else Clip(video), **cut)


def needs_own_code(route: PathLike) -> bool:
    with reading(Path(route, "featurizer"), "featurizer") as saved:
        return saved.get("installed_name", saved["method"]) in (None, "module")


def for_game(route: Route, game: GameMaker) -> Route:
    """A saved route may come from another level, in which case its searched run means nothing."""
    with game() as made:
        route.require_game(made)
        route = replace(route, source={**route.source, "lineage": lineage_of(made.env)})
    searched_in = route.source.get("scouting", {}).get("game")
    if route.game == game.description if searched_in is None else searched_in == game.identity:
        return replace(route, game=game.description)
    return replace(route.without_run(), game=game.description)


def _name(thing: Any) -> str | None:
    if isinstance(thing, str | os.PathLike):
        return label(os.fspath(thing)) if names_code(os.fspath(thing)) else Path(thing).name
    return None if thing is None else label(thing)
