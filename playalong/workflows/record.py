"""`playalong record`: a video of an action file, an agent, a solver, a person or random play."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from os import PathLike as OsPath
from pathlib import Path
from typing import Any

import numpy as np

from playalong.core.errors import InputError, require_positive, require_seed
from playalong.core.locks import sole_use_of
from playalong.core.progress import Bar, stage
from playalong.core.randomness import keeping_global_generators
from playalong.core.storage import PathLike, atomic_file
from playalong.datasets.truth import NO_GAME, Truth
from playalong.datasets.video.encode import (
    VideoWriter,
    check_video_path,
    playable_framerate,
    video_writer,
)
from playalong.datasets.video.look import Look
from playalong.datasets.video.timing import Timed, resample
from playalong.games.adapter import Game, TimeStep
from playalong.games.atari import SAMPLE_RATE
from playalong.games.maker import GameMaker, GameSource
from playalong.games.solvers import winning_actions
from playalong.workflows.action_file import actions_in, frameskip_for, seed_for
from playalong.workflows.keyboard import KeyboardPlayer
from playalong.workflows.result import Result

RANDOM_STEPS = 1000
_NO_RAM = np.empty(0, np.uint8)


@dataclass(frozen=True)
class _Moment:
    """The game after a step, and the reward and sound of that step."""

    screen: np.ndarray
    reward: float = 0.0
    frame: int = 0
    ram: np.ndarray | None = None
    sound: np.ndarray | None = None


@stage("Recording")
def record(
    env: GameSource,
    out: PathLike,
    *,
    actions: PathLike | Sequence[Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    frameskip: int | None = None,
    agent: PathLike | None = None,
    solver: bool = False,
    keyboard: bool = False,
    route: PathLike | None = None,
    steps: int | None = None,
    look: str = "native",
    title_card: bool = False,
    side_panel: bool = False,
    sound: bool = False,
    seed: int | None = None,
    force: bool = False,
    truth: PathLike | None = None,
    featurizer: Any = None,
    reward: Any = None,
) -> Result:
    """Film one episode. With no `actions`, `agent`, `solver` or `keyboard`, play is random.

    Args:
        out: An .mp4, .mkv, .webm or .gif file.
        actions: An action file, or the env's own actions.
        env_args: Keywords for `gym.make`, such as a camera.
        frameskip: In Atari, the emulator frames that each action lasts.
        agent: A folder that `imitate` or `distil` wrote.
        route: In keyboard play, a route whose reward is shown.
        look: `native`, or `uploaded` for a simulated upload: rescaled, recoloured and compressed.
        seed: By default 0, or the seed of the search that wrote `actions`.
        truth: An .npz file for the emulator's state at each frame, for evaluation only.
        featurizer, reward: Your own code, if the agent or route was made with any.

    Returns the figures, such as `video` and `score`. Raises InputError for a bad action file.
    """
    require_positive(frameskip=frameskip, steps=steps)
    if seed is None:
        seed = (seed_for(actions) if isinstance(actions, str | OsPath) else None) or 0
    require_seed(seed)
    if look not in ("native", "uploaded"):
        raise InputError(f"look must be native or uploaded, not {look!r}")
    if sum(player is not None for player in (actions, agent)) + solver + keyboard > 1:
        raise InputError("give only one of actions, agent, solver and keyboard")
    if route is not None and not keyboard:
        raise InputError("a route is shown only in keyboard play; add --keyboard")
    if agent is not None and (sound or truth is not None):
        raise InputError("sound and truth cannot be recorded with an agent")
    if truth is not None and Path(truth).suffix != ".npz":
        raise InputError(f"{truth}: a truth file's name must end in .npz")

    with sole_use_of(out), sole_use_of(truth), ExitStack() as stack:
        check_video_path(out, sound=sound, force=force)
        truth_file = None if truth is None else stack.enter_context(atomic_file(truth, force))
        if frameskip is None and isinstance(actions, str | OsPath):
            frameskip = frameskip_for(actions)
        maker = _with_options(GameMaker(env, env_args or {}), frameskip, sound)
        game, person = stack.enter_context(maker(exact=True)), None
        step_rate = game.steps_per_second
        if keyboard:
            paying = None if route is None else _reward_of(route, featurizer, reward)
            if paying is not None:
                paying.route.require_game(game, route)
            person = stack.enter_context(KeyboardPlayer(game, paying))
        if agent is not None:
            stack.enter_context(keeping_global_generators())
            time_steps = _agent_moments(agent, maker, seed, featurizer, reward)
        elif solver:
            time_steps = _play(game, winning_actions(game, seed), seed, sound)
        elif person is not None:
            time_steps = _play(game, person.actions(), seed, sound, person.watch)
        else:
            time_steps = _play(game, _choose_actions(game, actions, steps, seed), seed, sound)
        time_steps = itertools.islice(time_steps, None if steps is None else steps + 1)
        first = next(time_steps)
        height, width = first.screen.shape[:2]
        extras = {"title_card": title_card, "side_panel": side_panel}
        style = Look(width, height, seed, uploaded=look == "uploaded", **extras)
        framerate = playable_framerate(out, style.framerate or step_rate)
        sample_rate = SAMPLE_RATE if sound else None
        with video_writer(
            out, framerate, sample_rate=sample_rate, quality=style.quality, force=force
        ) as writer:
            film = _Film(writer, style, framerate, keep_truth=truth is not None)
            film.shoot(itertools.chain([first], time_steps), step_rate)
            if truth_file is not None:
                film.truth().write(truth_file)
    return Result(
        {
            "video": str(out),
            "score": film.score,
            "steps": film.steps,
            "frameskip": game.frameskip,
            "frames": writer.frames,
            "title_frames": film.title_frames,
            "framerate": framerate,
            "seconds": writer.frames / framerate,
            "box": list(style.box),
            "truth": None if truth is None else str(truth),
            **(person.figures() if person else {}),
        }
    )


def _with_options(maker: GameMaker, frameskip: int | None, sound: bool) -> GameMaker:
    if not sound and frameskip is None:
        return maker
    if maker.is_atari:
        return maker.with_arguments(sound=sound, **{"frameskip": frameskip} if frameskip else {})
    if sound:
        raise InputError(f"{maker.name}: only Atari games have sound")
    if maker.can_change_frameskip:
        return maker.with_arguments(frameskip=frameskip)
    with maker() as game:
        if frameskip != game.frameskip:
            raise InputError(f"{maker.name}: only a console's games have a frame skip")
    return maker


def _choose_actions(
    game: Game, actions: PathLike | Sequence[Any] | None, steps: int | None, seed: int
) -> Iterable[Any]:
    own = game.all_actions
    if actions is None:
        rng = np.random.default_rng(seed)
        return (own[rng.integers(len(own))] for _ in range(steps or RANDOM_STEPS))
    if isinstance(actions, str | OsPath):
        return actions_in(actions, game)[:steps]
    if game.vectors is not None:
        return [_vector(game, index, action) for index, action in enumerate(actions)][:steps]
    for index, action in enumerate(actions):
        if action not in range(own[0], own[-1] + 1):
            raise InputError(f"action {index} must be from {own[0]} to {own[-1]}, not {action!r}")
    return [int(action) for action in actions][:steps]


def _vector(game: Game, index: int, action: Any) -> np.ndarray:
    space = game.env.action_space
    with suppress(TypeError, ValueError):
        vector = np.array(action, space.dtype).reshape(space.shape or ())
        if space.contains(vector) and np.allclose(vector, np.reshape(action, vector.shape), 1e-3):
            return vector
    raise InputError(f"action {index} must lie in {space}, not {action!r}")


def _play(
    game: Game,
    actions: Iterable[Any],
    seed: int,
    sound: bool,
    watch: Callable[[TimeStep], None] = lambda _: None,
) -> Iterator[_Moment]:
    ground_truth, last_sound = game.member("ground_truth"), game.member("last_sound")
    bar = Bar(actions, "Recording", leave=False, unit="step")
    for step, time_step in enumerate(game.replay(bar, seed)):
        watch(time_step)
        frame, ram = ground_truth() if ground_truth else (step, None)
        heard = last_sound() if sound else None
        yield _Moment(np.array(time_step.picture), time_step.reward, frame, ram, heard)
    if isinstance(actions, list) and step < len(actions):
        warnings.warn(
            f"the game ended after {step} of {len(actions)} actions; "
            "check the game and the frame skip",
            stacklevel=2,
        )


# These two import when called, so that plain recording starts without torch.
def _reward_of(route: PathLike, featurizer: Any, reward: Any) -> Any:
    from playalong.rewards.registry import make_reward
    from playalong.routes.route import as_route

    return make_reward(reward, as_route(route, featurizer))


def _agent_moments(
    run: PathLike, maker: GameMaker, seed: int, featurizer: Any, reward: Any
) -> Iterator[_Moment]:
    from playalong.agents.evaluation import PATIENCE
    from playalong.workflows.rollout import film_episode, open_agent

    with maker() as game:
        saved, earlier = open_agent(run, featurizer, reward), 0.0
        saved.require_game(game)
        agent = saved.agent(game.actions, False, None)
        patience = (
            PATIENCE * saved.patiences if game.score_only_rises else None
        )  # its score is printed
        for frame, score, _ in film_episode(agent, game, seed, patience):
            yield _Moment(np.array(frame), score - earlier)
            yield from [_Moment(np.array(frame))] * (agent.interface.hold - 1)
            earlier = score


class _Film:
    """Writes the title card and then the game, keeping score and truth as it goes."""

    def __init__(
        self, writer: VideoWriter, look: Look, framerate: float, *, keep_truth: bool
    ) -> None:
        self.score = 0.0
        self.steps = 0
        self.title_frames = round(look.title_seconds * framerate)
        self._writer = writer
        self._look = look
        self._framerate = framerate
        self._shown: list[tuple[int, np.ndarray]] | None = [] if keep_truth else None

    def shoot(self, time_steps: Iterable[_Moment], step_rate: float) -> None:
        for index in range(self.title_frames):
            self._writer.add_frame(self._look.title(index / self._framerate))
        unwritten = [np.zeros(round(self.title_frames / self._framerate * SAMPLE_RATE), np.float32)]

        def timed() -> Iterator[Timed[_Moment]]:
            for step, time_step in enumerate(time_steps):
                self.score += time_step.reward
                self.steps = step
                if time_step.sound is not None:
                    unwritten.append(time_step.sound)
                yield step / step_rate, (step + 1) / step_rate, time_step

        for seconds, time_step in resample(timed(), self._framerate):
            self._writer.add_frame(self._look.picture(time_step.screen, seconds))
            while unwritten:
                self._writer.add_sound(unwritten.pop(0))
            if self._shown is not None:
                self._shown.append(
                    (time_step.frame, _NO_RAM if time_step.ram is None else time_step.ram)
                )

    def truth(self) -> Truth:
        frames, rams = zip(*self._shown or (), strict=True)
        title = (self.title_frames, 0)
        frame = np.pad(np.array(frames, np.int64), title, constant_values=NO_GAME)
        ram = np.pad(np.array(rams, np.int16), (title, (0, 0)), constant_values=NO_GAME)
        return Truth(frame, ram, self._look.box, self._framerate)
