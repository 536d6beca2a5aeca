"""A video's ordered checkpoints, with all that is needed to match frames to them."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors.numpy import load_file, save_file

from playalong.core.errors import InputError, require_positive, wrong_kind
from playalong.core.frames import evenly, prepare_frame
from playalong.core.progress import stage
from playalong.core.storage import PathLike, atomic_folder, reading, write_description, write_page
from playalong.datasets.registration.register import DrawnVideo
from playalong.datasets.spool import spool
from playalong.datasets.video.encode import write_video
from playalong.demos.demonstration import Demonstration
from playalong.demos.saved import save_beside
from playalong.featurizers.avatar.protocol import AvatarFinder
from playalong.featurizers.base import Featurizer
from playalong.featurizers.loading import (
    FeaturizerSource,
    as_featurizer,
    load_featurizer,
)
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.games.adapter import Game, TimeStep
from playalong.games.lineage import lineage_of, lineage_of_saved, require_related, require_same_game
from playalong.games.maker import GameSource, describe_game, opened
from playalong.games.states import flat_state
from playalong.perception.rooms import Rooms
from playalong.routes.calibration import calibrated, uncalibrated
from playalong.routes.checkpoints import CheckpointArrays
from playalong.routes.episodes import episodes_in
from playalong.routes.footage import Fitting, fitted_to, listed_videos, view_while_idle
from playalong.routes.matching import Matcher
from playalong.routes.pace import frame_at
from playalong.routes.planning import Avatar, plan_checkpoints
from playalong.routes.reading import redraw
from playalong.routes.rule import Rule
from playalong.routes.settings import RouteSettings
from playalong.routes.source import Origin, Source

_MOST_REDRAWN, _EVIDENCE_ZOOM, _EVIDENCE_RATE = 250, 3, 20
_OPTIONAL_ARRAYS = ("frames", "idle_view", "video_frames", "states", "redrawn")


@dataclass(frozen=True, eq=False, repr=False)
class Route:
    """A video's ordered checkpoints, with the featurizer and the rule that match frames to them.

    Make one with `from_video`, `from_embeddings` or `load`. `len` counts its checkpoints.
    """

    featurizer: Featurizer
    rule: Rule
    course: CheckpointArrays
    frames: np.ndarray | None = None
    """The video, registered onto the game and sized for the featurizer."""
    game: dict[str, Any] | None = None
    """The game's Gymnasium `id` and `arguments`."""
    source: Source = Source()
    """The video's name, how it was registered, what was dropped, and what the route cost."""
    settings: RouteSettings = RouteSettings()
    idle_view: np.ndarray | None = None
    """The game's median picture while the player waits, in grey."""
    video_frames: np.ndarray | None = None
    """If `frames` are a demonstration's own, the video's frame for each."""
    branches: tuple["Route", ...] = ()
    """Other videos' routes, which pay too. See `merged`."""
    states: np.ndarray | None = None
    """What the state featurizer read in each frame. See `StateFeaturizer.read`."""
    redrawn: np.ndarray | None = None
    """The simulator's drawings of some of those states, evenly spaced, as evidence."""

    def __len__(self) -> int:
        return len(self.course)

    def __repr__(self) -> str:
        return f"Route({self.name!r}, {len(self)} checkpoints, {self.featurizer.method})"

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def lineage(self) -> list[str]:
        """The names by which its game is known. Empty if it was made without one."""
        return self.source.lineage or lineage_of_saved(self.game)

    def require_game(self, game: Game, name: object = None) -> None:
        """Raise InputError if `game` is neither this route's game nor another level of it."""
        opening = None if self.frames is None else np.array(self.frames[0])
        require_same_game(name or f"the route of {self.name}", self.lineage, game, opening)

    @property
    def avatar(self) -> AvatarFinder | None:
        """None if the featurizer cannot place it."""
        return self.featurizer.avatar

    @property
    def reader(self) -> StateFeaturizer | None:
        """The featurizer, if it reads states. The reward then takes observations, not frames."""
        return self.featurizer.reader

    def state_videos(self, settable: bool = False) -> list[np.ndarray]:
        """Each episode's trusted observations. With `settable`, the state vector follows."""
        if self.reader is None:
            return []
        size = None if settable else self.reader.observation_size
        read = [way.states for way in (self, *self.branches) if way.states is not None]
        return [part[:, :size] for states in read for part in episodes_in(states, self.reader)]

    @property
    def camera_arguments(self) -> dict[str, str]:
        """Keywords that make its game draw through the video's camera."""
        camera = None if self.reader is None else self.reader.camera
        return {} if camera is None else {"camera_name": camera}

    @property
    def draw_from(self) -> int | None:
        """For `Game.replay`: a route of states needs no step to be drawn."""
        return 0 if self.reader is None else None

    def input_of(self, time_step: TimeStep) -> np.ndarray:
        """What the reward takes of a step: its state if this route is of states, or its picture."""
        if self.reader is None or time_step.observation is None:
            return time_step.picture
        return flat_state(time_step.observation)

    @property
    def rooms(self) -> Rooms | None:
        """None if the video scrolls, or the rule has no landmarks."""
        return self.matcher.rooms

    @cached_property
    def reach(self) -> float:
        """How far, in prepared pixels, the avatar can be from a thing that it has just taken."""
        if self.avatar is None:
            return math.inf
        return self.settings.matching.reach * float(self.avatar.avatar_size.max())

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.course, self.rule, self.settings, self.reach, self.idle_view)

    def source_frame(self, number: int) -> int:
        """Which frame of the video one of `frames` came from."""
        if self.video_frames is not None:
            return int(self.video_frames[min(number, len(self.video_frames) - 1)])
        return self.source.first_frame + frame_at(number, self.source.stride)

    @classmethod
    def from_video(
        cls,
        video: Any,
        featurizer: FeaturizerSource | None = None,
        *,
        env: GameSource | None = None,
        rule: Rule | None = None,
        seed: int = 0,
        effort: float = 1.0,
        progress: bool = True,
        minutes: float | None = None,
        settings: RouteSettings | None = None,
        steps_per_frame: float | None = None,
        device: str = "auto",
        tuning: Mapping[str, Any] = {},
    ) -> "Route":
        """Choose checkpoints from a video.

        Args:
            video: A file, a `Clip`, a uint8 array (frames, height, width, channels), or a list of
                those to merge.
            featurizer: A featurizer, or a method to fit. By default, one that suits `env`.
            env: The game to register the video onto. It is played, and left reset.
            rule: How checkpoints are placed and matched.
            effort: Scales the featurizer's play and training, which `minutes` caps.
            steps_per_frame: In a control task, the video's pace. By default it is measured.
            device: Where the featurizer is fitted.
            tuning: Changes to the tuned settings of a featurizer that is fitted, by dotted path.

        Raises InputError if the video cannot be read, or shows no play of this game.
        """
        require_positive(effort=effort, minutes=minutes, steps_per_frame=steps_per_frame)
        videos, rule, settings = listed_videos(video), _as_rule(rule), settings or RouteSettings()
        fitting = Fitting(effort, minutes, seed, progress, device, tuning)
        with stage("Planning the route", progress), opened(env) as game:
            chosen, prepared = fitted_to(
                videos, featurizer, game, fitting, steps_per_frame, settings
            )
            of_game: dict[str, Any] = {}
            start: dict[str, Any] = {}
            if game is not None:
                size, of_game["game"] = chosen.frame_format, describe_game(game.env)
                start["lineage"] = lineage_of(game.env)
                if _settled(rule, chosen).landmarks:
                    of_game["idle_view"] = view_while_idle(game, size, settings.planning, seed)
                opening = prepare_frame(game.reset(seed).picture, size)
        if game is not None and chosen.avatar is not None:
            spot = chosen.avatar.spot(opening[None, None])[0, :2] / opening.shape[1::-1]
            if np.isfinite(spot).all():
                start["start"] = tuple(spot.tolist())
            matching = settings.matching
            leap = matching.leap_in_sizes * float(chosen.avatar.avatar_size.max())
            settings = replace(settings, matching=replace(matching, leap=max(leap, matching.leap)))
        made = cls.merged(
            [
                cls._from_frames(
                    frames,
                    chosen,
                    rule,
                    source=replace(source, **start),
                    settings=settings,
                    **of_game,
                )
                for frames, source in prepared
            ]
        )
        if made.reader is not None and env is not None:
            with opened(env) as game:
                made = made.with_evidence(game)
        return (
            replace(made, video_frames=video.video_frames)
            if isinstance(video, DrawnVideo)
            else made
        )

    @classmethod
    def from_embeddings(
        cls, embeddings: np.ndarray, featurizer: FeaturizerSource, *, rule: Rule | None = None
    ) -> "Route":
        """Choose checkpoints from `featurizer`'s embeddings. With no frames, landmarks are off."""
        embeddings, featurizer = np.asarray(embeddings, np.float32), as_featurizer(featurizer)
        size = featurizer.feature_vector_size
        if embeddings.shape[1:] != (size,) or not embeddings.size:
            raise InputError(f"embeddings must be shaped (frames, {size}), not {embeddings.shape}")
        _require_finite(embeddings, "embeddings")
        rule = _settled(_as_rule(rule), featurizer)
        return cls(featurizer, rule, plan_checkpoints(embeddings, rule).course)._checked()

    @classmethod
    def merged(cls, routes: Sequence["Route"]) -> "Route":
        """One route that pays for any of their ways, once. The longest is the main way, which
        gives the agent its hints and numbers the checkpoints; the rest are its `branches`."""
        ways = [replace(way, branches=()) for route in routes for way in (route, *route.branches)]
        if not ways:
            raise InputError("a route needs at least one video")
        if len(games := {way.game["id"] for way in ways if way.game}) > 1:
            raise InputError(f"these routes are of different games: {', '.join(sorted(games))}")
        for way in ways[1:]:
            require_related(way.name, way.lineage, ways[0].lineage)
        main = max(ways, key=lambda way: (len(way), way.course.frame_numbers[-1]))
        return replace(main, branches=tuple(way for way in ways if way is not main))

    @classmethod
    def _from_frames(
        cls,
        frames: np.ndarray,
        featurizer: Featurizer,
        rule: Rule,
        *,
        source: Source,
        settings: RouteSettings,
        game: dict[str, Any] | None = None,
        idle_view: np.ndarray | None = None,
    ) -> "Route":
        size = featurizer.frame_format
        if frames.shape[1:3] != size.shape[:2]:
            frames = spool((prepare_frame(frame, size) for frame in frames), size)
        if idle_view is not None:
            idle_view = prepare_frame(idle_view, replace(size, grey=True))[..., 0]
        rule, avatar, opening, states = _settled(rule, featurizer), None, None, None
        if (finder := featurizer.avatar) is not None:
            start = np.array(source.start) * frames.shape[2:0:-1] if source.start else None
            avatar = Avatar(finder.track(frames), finder.avatar_size, start)
            embeddings = finder.embed_positions(avatar.positions)
            opening = None if start is None else finder.embed_positions(start[None])[0]
        elif (reader := featurizer.reader) is not None:
            embeddings = reader.embed_states(states := reader.read(frames))
        else:
            embeddings = featurizer.featurize(frames)
        _require_finite(embeddings, f"{source.name}: its embeddings")
        if states is not None and not embeddings.any():
            raise InputError(
                f"{source.name}: no state could be read from it, after {featurizer.steps_trained} "
                f"of the usual {featurizer.tuning.default_steps} training steps. If those are few, "
                "allow more --minutes, of which reading gets about a third. Otherwise check that "
                "the video shows this env as the env draws itself"
            )
        if not np.ptp(frames[:: 1 + len(frames) // 200], axis=0).any():
            raise InputError(f"{source.name}: shows no movement, so there is nothing to follow")
        rule = uncalibrated(rule, source.calibrated)
        fitted = calibrated(rule, embeddings) if avatar is None else {}
        rule = replace(rule, **fitted)  # type: ignore[arg-type]
        plan = plan_checkpoints(
            embeddings, rule, frames, avatar, opening, idle_view, settings, source.drawn
        )
        source = replace(source, dropped=plan.dropped, calibrated=fitted)
        is_focused = avatar is None and featurizer.points(embeddings[:1]) is not None
        strictness = settings.planning.last_strictness * (is_focused and not rule.every)
        matching = replace(settings.matching, last_strictness=strictness)
        settings = replace(settings, matching=matching)
        made = cls(featurizer, rule, plan.course, frames, game, source, settings, idle_view)
        return replace(made, states=states)._checked()

    def _checked(self) -> "Route":
        if not len(self):
            raise InputError(
                f"{self.name}: gives no checkpoints; it is too short, or the "
                f"{self.featurizer.method} featurizer sees no movement in it"
            )
        return self

    def rebuilt(
        self, featurizer: FeaturizerSource | None = None, rule: Rule | None = None
    ) -> "Route":
        """Choose checkpoints afresh from the stored frames, with another featurizer or rule."""
        if self.frames is None:
            raise InputError("a route made from embeddings has no frames to rebuild from")
        chosen = self.featurizer if featurizer is None else as_featurizer(featurizer)
        if rule is None:
            is_same = chosen.method == self.featurizer.method
            rule = self.rule if is_same else replace(self.rule, centre=None)
        kept = {name: getattr(self, name) for name in ("source", "settings", "game", "idle_view")}
        route = self._from_frames(self.frames, chosen, _as_rule(rule), **kept)
        branches = tuple(branch.rebuilt(featurizer and chosen, rule) for branch in self.branches)
        return replace(route, video_frames=self.video_frames, branches=branches)

    def with_evidence(self, game: Game | None) -> "Route":
        """With the states that were read drawn again, to be shown beside the video's frames."""
        if game is None or self.reader is None or self.states is None:
            return self
        numbers = evenly(len(self.states), _MOST_REDRAWN)
        return replace(self, redrawn=redraw(self.states[numbers], self.reader, game))

    def evidence(self) -> list[tuple[int, np.ndarray]]:
        """Numbers of frames, each with that frame and its redrawn state side by side."""
        if self.frames is None or self.redrawn is None:
            return []
        numbers = evenly(len(self.frames), len(self.redrawn)).tolist()
        return [
            (
                number,
                np.hstack(
                    [prepare_frame(self.frames[number], self.featurizer.frame_format), drawn]
                ),
            )
            for number, drawn in zip(numbers, self.redrawn, strict=True)
        ]

    @property
    def hold(self) -> int:
        """The steps for which an agent repeats each action."""
        return self.featurizer.hold

    def held(self) -> "Route":
        """This route, for a game in which only every `hold`th frame is rendered."""
        if self.hold == 1 or self.reader is not None:
            return self
        featurizer = copy.copy(self.featurizer)
        featurizer.frame_stack = 2
        return replace(self, featurizer=featurizer, branches=tuple(b.held() for b in self.branches))

    def detached(self) -> "Route":
        """With no hold on the folder that it came from, which Windows could then not replace."""
        if self.frames is None:
            return self
        size = replace(self.featurizer.frame_format, grey=self.frames.shape[3] == 1)
        branches = tuple(branch.detached() for branch in self.branches)
        return replace(self, frames=spool(self.frames, size), branches=branches)

    def save(
        self,
        path: PathLike,
        *,
        force: bool = False,
        report: str | None = None,
        demonstration: Demonstration | None = None,
    ) -> None:
        """Write a folder that `Route.load` opens, with the featurizer.

        Args:
            force: Replace a route that is already there. Otherwise that raises InputError.
            report: An HTML page to keep in the folder.
            demonstration: A run along this route, which `imitate` then trains from.
        """
        with atomic_folder(path, "route", force) as folder:
            if demonstration is not None:
                save_beside(folder, demonstration)
            if report is not None:
                write_page(folder / "report.html", report)
            self.featurizer.save(folder / "featurizer")
            save_file(self.course.arrays(), folder / "checkpoints.safetensors")
            for name in _OPTIONAL_ARRAYS:
                if getattr(self, name) is not None:
                    np.save(folder / f"{name}.npy", getattr(self, name))
            if shown := self.evidence():
                zoom = _EVIDENCE_ZOOM
                large = (pair.repeat(zoom, 0).repeat(zoom, 1) for _, pair in shown)
                write_video(folder / "states.mp4", large, _EVIDENCE_RATE)
            for number, branch in enumerate(self.branches):
                branch.save(folder / "branches" / str(number))
            fields = {
                "checkpoints": len(self),
                "branches": len(self.branches),
                "rule": asdict(self.rule),
                "game": self.game,
                "source": self.source.to_json(),
                "settings": asdict(self.settings),
            }
            write_description(folder, "route", fields)

    @classmethod
    def load(
        cls, path: PathLike, *, featurizer: FeaturizerSource | None = None, module: Any = None
    ) -> "Route":
        """Open a saved route. Your own featurizer's code is not saved, so pass it again.

        One that `follow` deferred is planned now, which takes about half a minute the first time.
        """
        from playalong.routes.deferred import DeferredRoute  # which plans a Route

        if (deferred := DeferredRoute.find(path)) and (route := deferred.planned.route):
            return route
        with reading(path, "route") as saved:
            folder = Path(path)
            known = vars(msgspec.convert(saved, Origin))
            arrays = {
                name: np.load(folder / f"{name}.npy", mmap_mode="r" if name == "frames" else None)
                for name in _OPTIONAL_ARRAYS
                if f"{name}.npy" in saved["files"]
            }
            course = CheckpointArrays(**load_file(folder / "checkpoints.safetensors"))
            loaded = load_featurizer(folder / "featurizer", module, featurizer=featurizer)
            _require_finite(course.embeddings, "its checkpoints")
            if course.embeddings.shape[1] != loaded.feature_vector_size:
                raise InputError(f"{path}: its checkpoints were made by another featurizer")
            settings = RouteSettings(**saved.get("settings", {}))
            rule = Rule(**saved["rule"])
            branches = tuple(
                cls.load(folder / "branches" / str(number), featurizer=featurizer, module=module)
                for number in range(saved.get("branches", 0))
            )
            parts = {**known, **arrays, "settings": settings, "branches": branches}
            return cls(loaded, rule, course, **parts)


RouteSource = Route | PathLike | Sequence[Route | PathLike]


def as_route(route: RouteSource, featurizer: FeaturizerSource | None = None) -> Route:
    if isinstance(route, list | tuple):
        return Route.merged([as_route(each, featurizer) for each in route])
    if not isinstance(route, Route | str | os.PathLike):
        raise wrong_kind("route", "a Route, the folder of a saved one, or a list of those", route)
    return route if isinstance(route, Route) else Route.load(route, featurizer=featurizer)


def _as_rule(rule: Rule | None) -> Rule:
    if not isinstance(rule, Rule | None):
        raise wrong_kind("rule", "a Rule, such as Rule.paper()", rule)
    return rule or Rule()


def _settled(rule: Rule, featurizer: Featurizer) -> Rule:
    centre = featurizer.wants_centring if rule.centre is None else rule.centre
    # A swinging thing would pass for rooms, and for lasting changes.
    return replace(rule, centre=centre, landmarks=rule.landmarks and not featurizer.sees_motion)


def _require_finite(embeddings: np.ndarray, what: str) -> None:
    if not np.isfinite(embeddings).all():
        raise InputError(f"{what} must be finite; has the featurizer's training diverged?")
