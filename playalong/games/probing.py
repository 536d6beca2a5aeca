"""Finding out what kind of game this is, by playing a little of it. Each probe resets it."""

import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from playalong.core.frames import FrameFormat, prepare_frames
from playalong.core.settings import Settings
from playalong.games.adapter import Game
from playalong.games.states import flat_state


@dataclass(frozen=True)
class ProbeSettings(Settings):
    held_steps: int = 16
    """About a second of play: long enough to move, and too short to leave the first screen."""
    copy_trials: int = 4
    """In one, the episode may end before a fault shows."""
    pushed_steps: int = 3
    """Few enough that a balanced pole has not yet fallen after as many again."""
    changed: int = 16
    """Grey levels, out of 255, by which a pixel must change. Less is a flicker of the palette."""
    scrolling_share: float = 0.06
    """The screen scrolls if this fraction of it changes in a step. Sprites change far less."""
    resets: int = 8
    other_scenery: float = 0.08
    """The fraction of the screen that differs among those resets. Sprites cover less."""
    alike_starts: float = 0.5
    """The usual correlation between two resets' pictures, below which they show other places."""


_PROBE = ProbeSettings()


def _pictures(game: Game, actions: list[int], seed: int | None) -> list[np.ndarray]:
    return [
        time_step.picture.copy() for time_step in game.replay(actions, seed) if not time_step.over
    ]


def _has_actions(game: Game) -> bool:
    return game.vectors is not None or isinstance(game.env.action_space, gym.spaces.Discrete)


def scrolls_when_played(game: Game) -> bool:
    """Whether holding some action keeps much of the picture changing."""
    if not _has_actions(game):
        return False
    for number, action in enumerate(game.actions):
        seen = _pictures(game, [action] * _PROBE.held_steps, None if number else 0)
        shares = [(cv2.absdiff(a, b) > _PROBE.changed).mean() for a, b in pairwise(seen)]
        if len(shares) > 3 and np.median(shares) > _PROBE.scrolling_share:
            return True
    return False


def _starts(game: Game) -> np.ndarray:
    """Several resets' pictures, each small and flat."""
    pictures = [game.reset(seed).picture.copy() for seed in range(_PROBE.resets)]
    return prepare_frames(pictures, FrameFormat(32, 32)).reshape(len(pictures), -1)


def has_one_start(game: Game) -> bool:
    return bool(np.ptp(_starts(game), axis=0).max() <= _PROBE.changed)


def starts_anywhere(game: Game) -> bool:
    """Whether resets show different places, as in a maze that is seen in the first person."""
    with np.errstate(invalid="ignore"):  # a blank picture correlates with nothing
        alike = np.corrcoef(_starts(game))[np.triu_indices(_PROBE.resets, 1)]
    return np.median(alike) < _PROBE.alike_starts and scrolls_when_played(game)


def has_no_fixed_course(game: Game) -> bool:
    """Whether it scrolls, and the same actions show other scenery after each reset.

    A console is not asked, since its no-op starts shift one course in time.
    """
    if game.has_frames or not scrolls_when_played(game):
        return False
    script = game.actions[:1] * _PROBE.held_steps
    seen = [_pictures(game, script, seed)[-1] for seed in range(_PROBE.resets)]
    return bool((np.ptp(seen, axis=0) > _PROBE.changed).mean() > _PROBE.other_scenery)


def replays_exactly(game: Game) -> bool:
    """Whether a seed and actions always give the same pictures."""
    actions = np.random.default_rng(0).choice(game.actions, 3 * _PROBE.held_steps).tolist()
    return np.array_equal(_pictures(game, actions, 0), _pictures(game, actions, 0))


def keeps_state(game: Game, other: Game) -> bool:
    """Whether a snapshot of one game makes another, in another episode, go on just as it does.

    The last pictures are compared too, since a renderer may keep what a copy has replaced.
    """
    from gymnasium.utils.env_checker import data_equivalence

    def play(game: Game, actions: np.ndarray) -> list[Any]:
        seen = []
        for action in actions:
            time_step = game.step(action, draw=False)
            seen.append(copy.deepcopy((time_step.observation, time_step.reward, time_step.over)))
            if time_step.over:
                break
        return [seen, game.picture(time_step.observation).copy()]

    for each in (game, other):  # MuJoCo aims its camera at whatever it first draws
        each.reset(0)
    for trial in range(_PROBE.copy_trials):
        actions = np.random.default_rng(trial).choice(game.actions, _PROBE.held_steps)
        game.reset(2 * trial, draw=False)
        other.reset(2 * trial + 1, draw=False)
        play(game, actions[: 1 + trial])
        snapshot = game.snapshot()
        went_on = play(game, actions)
        for copied in (other, game):
            copied.restore(snapshot)
            if not data_equivalence(play(copied, actions), went_on, exact=True):
                return False
    return True


def has_momentum(game: Game) -> bool:
    """Whether it has a state vector, on which a push goes on telling after it has stopped."""
    if not (game.has_state and _has_actions(game)):
        return False
    push, idle, runs = _PROBE.pushed_steps, idle_action(game), []
    for action in game.actions:
        script = [action] * push + [idle] * push
        time_steps = game.replay(script, 0, draw_from=None)
        runs.append(
            [flat_state(time_step.observation).copy() for time_step in time_steps][push + 1 :]
        )
    coasts = [np.array(run) for run in runs if len(run) == push]
    return any(not np.allclose(np.diff(run - coasts[0], axis=0), 0) for run in coasts)


def idle_action(game: Game) -> int:
    """The one that the game names, or else the one that, held, changes the picture least."""

    def stir(action: int) -> tuple[int, float]:
        seen = _pictures(game, [action] * _PROBE.held_steps, 0)
        return -len(seen), sum(float(cv2.absdiff(a, b).mean()) for a, b in pairwise(seen))

    named = game.member("idle_action")
    if game.vectors is not None and (game.is_continuous or named is not None):
        offsets = game.vectors.astype(float) - (0 if named is None else named)
        return int(np.square(offsets).reshape(len(offsets), -1).sum(1).argmin())
    return min(game.actions, key=stir) if named is None else int(named)


def deadliest_action(game: Game, patience: int) -> int | None:
    """The action that, held from the start, loses a life soonest and within `patience` steps."""
    best = None
    for action in game.actions:
        time_steps = game.replay([action] * patience, None, draw_from=patience + 1)
        lives = next(time_steps).lives
        for step, time_step in enumerate(time_steps if lives else ()):
            if (time_step.lives or 0) < (lives or 0):
                best, patience = action, step
                break
    return best
