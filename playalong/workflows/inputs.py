"""What `route`, `follow` and `imitate` are all given, checked once."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from playalong.core.errors import InputError, require_positive, require_seed, wrong_kind
from playalong.core.plugins import label, names_code
from playalong.core.settings import NO_CHANGES, Changes, ChangesSource, changed
from playalong.core.storage import PathLike, is_saved, reading
from playalong.datasets.video.clip import Clip
from playalong.datasets.video.images import ImageSequence
from playalong.demos.demonstration import Demonstration
from playalong.demos.saved import load_beside
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import (
    FeaturizerSource,
    as_featurizer,
    featurizer_class,
    needs_fitting,
)
from playalong.followers.follower import Follower, as_follower
from playalong.games.maker import GameMaker, GameSource
from playalong.games.probing import has_momentum
from playalong.rewards.base import Reward
from playalong.rewards.registry import (
    RewardSource,
    describe_reward,
    make_reward,
    reward_code,
)
from playalong.routes.deferred import DeferredRoute
from playalong.routes.route import Route
from playalong.routes.rule import Rule
from playalong.workflows.changes import checked_changes
from playalong.workflows.given import (
    Planned,
    for_game,
    needs_own_code,
    opened_folder,
    route_folder,
    with_action_ids,
)
from playalong.workflows.resuming import identity

VideoSource = PathLike | Clip | Route | Demonstration
VideoSources = VideoSource | Sequence[VideoSource]
_RULES = {"default": None, "paper": Rule.paper()}
_CUT = ("start", "end", "crop")
RULE_OPTIONS = ("rule", *(field.name for field in fields(Rule)))
OPTIONS = ("featurizer", "reward", "follower", "seed", *_CUT, *RULE_OPTIONS)


@dataclass(frozen=True)
class Inputs:
    video: Clip | Route | Demonstration
    game: GameMaker
    featurizer: FeaturizerSource | None
    reward: RewardSource | None
    follower: Follower
    seed: int
    rule: Rule | None
    rule_changes: dict[str, Any]
    more_videos: tuple[Clip | Route | Demonstration, ...] = ()
    steps_per_frame: float | None = None
    device: str = "auto"
    """Where a featurizer is fitted."""
    changes: Changes = NO_CHANGES

    @classmethod
    def checked(
        cls,
        video: VideoSources,
        env: GameSource | GameMaker | None,
        *,
        featurizer: FeaturizerSource | None = None,
        reward: RewardSource | None = None,
        follower: str | Follower | None = None,
        seed: int = 0,
        rule: Rule | str | None = None,
        steps_per_frame: float | None = None,
        set: ChangesSource = (),
        env_args: Mapping[str, Any] | None = None,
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
        game = GameMaker.for_saved(_game_of(first) if env is None else None, env, env_args)
        with game() as made:
            made.actions  # noqa: B018 (refuses a game that has none to choose from)
        following = as_follower(follower)
        parts = (first, game, featurizer, reward, following, seed, chosen, given, tuple(others))
        checked = cls(
            *parts, steps_per_frame, changes=checked_changes(set, featurizer, reward, game)
        )
        if steps_per_frame and not any(one.clip for one in checked.each()):
            raise InputError("a route's pace is settled; give --steps-per-frame with its video")
        return checked

    def each(self) -> list["Inputs"]:
        """One `Inputs` for each video."""
        videos = (self.video, *self.more_videos)
        return [replace(self, video=video, more_videos=()) for video in videos]

    @property
    def clip(self) -> Clip | None:
        """None if a route or a demonstration was given in place of a video."""
        is_video = isinstance(self.video, Clip) and not is_saved(self.video.path, "route")
        return self.video if is_video else None  # type: ignore[return-value]

    @property
    def reads_states(self) -> bool:
        """Whether its videos will be read by the state featurizer."""
        if self.featurizer is None:
            with self.game() as game:
                return has_momentum(game)
        return getattr(featurizer_class(self.featurizer), "usual_reward", None) == "states"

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
        source = video.path if isinstance(video, Clip) else video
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
                    source
                    if isinstance(source, Route | Demonstration | ImageSequence)
                    else Path(source)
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
        if self.changes.values:
            request["set"] = {path: str(value) for path, value in self.changes.values.items()}
        if self.more_videos:
            alone = [each.request() for each in self.each()]
            request["cut"] = [each["cut"] for each in alone]
            request["contents"]["video"] = [each["contents"]["video"] for each in alone]
        return json.loads(json.dumps({**request, **more}))

    def reward_for(self, route: Route) -> Reward:
        source = self.reward or route.featurizer.usual_reward
        if changes := self.changes.of("reward"):
            code = reward_code(source)
            source = partial(code, **asdict(changed(code.settings, changes, "reward")))
        return make_reward(source, route)

    @property
    def offers_demonstration(self) -> bool:
        """Whether the user gave one, or named a follower to find one."""
        video = self.video
        is_held = isinstance(video, Clip) and not self.clip and load_beside(video.path) is not None
        return is_held or isinstance(video, Demonstration) or self.follower is not as_follower(None)

    @property
    def bare_demonstration(self) -> Demonstration | None:
        """A demonstration that was given with no route, such as a list of actions and a seed."""
        if not isinstance(self.video, Demonstration) or self.video.route is not None:
            return None
        with self.game() as game:
            return with_action_ids(self.video, game)

    @property
    def deferred(self) -> DeferredRoute | None:
        """What `follow` left in place of a route, if that was given and replays in this game."""
        if not isinstance(self.video, Clip) or self.clip is not None:
            return None
        found = DeferredRoute.find(self.video.path)
        return found if found and found.demonstration.found_in == self.game.identity else None

    def given(self) -> Planned | None:
        """The route that came in place of a video, with the featurizer, rule and settings asked.

        If those change its checkpoints, its demonstration comes back with no cursors.
        """
        if self.clip is not None or self.bare_demonstration is not None:
            return None
        planned, featurizer = self._opened()
        route, found = for_game(planned, self.game)
        rule, settings = self.rule_over(route.rule), self.changes.to("route", route.settings)
        made = None
        if featurizer is not None:
            rule = self.rule_over(replace(route.rule, centre=None))
            with self.game() as game:
                made = as_featurizer(featurizer, game.env)
                if needs_fitting(featurizer) and route.frames is not None:
                    if tuning := self.changes.of("featurizer"):
                        made = made.retuned(tuning)
                    made.fit([route.frames], env=game.env, seed=self.seed, device=self.device)
        elif self.changes.of("featurizer"):
            raise InputError("--set: this route's featurizer is made; name one with --featurizer")
        if made is not None or rule is not None or settings != route.settings:
            route = replace(route, settings=settings).rebuilt(made, rule)
            found = found and replace(found, cursors=None, coarse=None)
        route = route.detached()
        return Planned(route, found and replace(found, route=route))

    def _opened(self) -> tuple[Planned, FeaturizerSource | None]:
        """What was given, and the featurizer to change to, if any."""
        video, featurizer, found = self.video, self.own_featurizer(), None
        if isinstance(video, Clip):
            own = featurizer if needs_own_code(video.path) else None
            return opened_folder(video.path, own), featurizer if own is None else None
        if isinstance(video, Demonstration):
            assert video.route is not None
            with self.game() as game:
                found = with_action_ids(video, game)
            video = video.route
        return Planned(replace(video, featurizer=video.featurizer.copy()), found), featurizer


def checked_rule(rule: Rule | str | None = None, **changes: Any) -> Rule | None:
    """The rule named, without the `changes`, which are only checked."""
    if not (isinstance(rule, Rule | None) or (isinstance(rule, str) and rule in _RULES)):
        raise wrong_kind("rule", "a Rule, 'default' or 'paper'", rule)
    chosen = _RULES[rule] if isinstance(rule, str) else rule
    replace(chosen or Rule(), **changes)
    return chosen


def _cut(video: Any, cut: dict[str, Any]) -> Clip | Route | Demonstration:
    if isinstance(video, Route | Demonstration):
        return video
    if not isinstance(video, str | os.PathLike | Clip):
        accepted = "a video's path, a Clip, a Route, a Demonstration, or a folder that holds one"
        raise wrong_kind("video", accepted, video)
    clip = replace(video if isinstance(video, Clip) else Clip(video), **cut)
    return replace(clip, path=route_folder(clip.path))


def _game_of(video: Clip | Route | Demonstration) -> dict[str, Any] | None:
    if not isinstance(video, Clip):
        return video.game
    if not is_saved(video.path, "route"):
        raise InputError(f"{video.path}: a video does not say which game it shows; give --env")
    with reading(video.path, "route") as saved:
        return saved["game"]


def _name(thing: Any) -> str | None:
    if isinstance(thing, str | os.PathLike):
        return label(os.fspath(thing)) if names_code(os.fspath(thing)) else Path(thing).name
    return None if thing is None else label(thing)
