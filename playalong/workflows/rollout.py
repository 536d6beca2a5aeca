"""`playalong rollout`: a trained agent's scores, from the game's true start."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from playalong.agents.agent import Agent
from playalong.agents.distilled.saved import KIND, PATIENCES_A_SCORE, Distilled
from playalong.agents.episodes import summarise
from playalong.agents.evaluation import PATIENCE, play_episodes, play_steps
from playalong.agents.run import Run
from playalong.core.errors import InputError, require_count, require_seed
from playalong.core.locks import sole_use_of
from playalong.core.progress import Bar, stage
from playalong.core.randomness import keeping_global_generators
from playalong.core.settings import NO_CHANGES, Changes, ChangesSource, parsed_changes
from playalong.core.storage import PathLike, is_saved
from playalong.datasets.video.encode import check_video_path, write_video
from playalong.featurizers.loading import FeaturizerSource
from playalong.games.adapter import Game
from playalong.games.lineage import (
    lineage_of,
    lineage_of_saved,
    require_related,
    require_same_game,
)
from playalong.games.maker import GameMaker, GameSource
from playalong.games.protocols import Protocol
from playalong.rewards.registry import RewardSource
from playalong.visualize.window import Window
from playalong.workflows.result import Result

_GAMES_AT_ONCE = 16


class SavedAgent(NamedTuple):
    agent: Callable[[list[int], bool, Game | None], Agent]
    """From the game's actions, whether to be greedy, and any game to draw."""
    game: dict[str, Any] | None
    actions: list[int] | None
    require_game: Callable[[Game], None]
    """Raises InputError for a game that is not the agent's, or another level of it."""
    patiences: int = 1
    camera: Mapping[str, str] = {}
    """Keywords that make the game draw as its video did."""


def open_agent(
    path: PathLike,
    featurizer: FeaturizerSource | None,
    reward: RewardSource | None,
    sharpen: bool = True,
    changes: Changes = NO_CHANGES,
) -> SavedAgent:
    """A run's agent, or a distilled one."""
    if is_saved(path, KIND):
        if changes.values:
            raise InputError(f"{path}: a distilled agent has no settings for --set to change")
        made = Distilled.load(path)
        check = partial(require_same_game, path, lineage_of_saved(made.game))
        agent = partial(made.agent, path)
        return SavedAgent(agent, made.game, made.actions, check, PATIENCES_A_SCORE)
    run = Run.load(path, featurizer, reward)
    run.record.tuning = changes.to("agent", run.record.tuning)
    check = partial(run.route.require_game, name=path)
    return SavedAgent(
        partial(run.agent, sharpen=sharpen),
        run.route.game,
        run.record.actions,
        check,
        camera=run.route.camera_arguments,
    )


@keeping_global_generators()
def load_agent(
    run: PathLike,
    *,
    env: GameSource | None = None,
    featurizer: FeaturizerSource | None = None,
    reward: RewardSource | None = None,
    greedy: bool = False,
    sharpen: bool = True,
) -> Agent:
    """Open a trained agent, to play the bare env: `agent.reset()`, then `agent.act(obs, info)`.

    Args:
        run: A folder that `imitate` or `distil` wrote.
        env: If the agent needs frames and the observations have none, the very env that is played.
        featurizer, reward: Your own code, if the run was made with any.
        greedy: Take the likeliest action, and do not sample.
        sharpen: Whether to scale the policy's logits, and guide a strayed agent back.

    Raises InputError for a damaged folder, or one that has no agent yet.
    """
    loaded = open_agent(run, featurizer, reward, sharpen)
    if isinstance(env, gym.Env):
        game = Game(env)
        # Not `require_game`, which may reset the env that the caller is playing.
        require_related(run, lineage_of_saved(loaded.game), lineage_of(env))
        return loaded.agent(game.actions, greedy, game)
    if env is None and loaded.actions is not None:
        return loaded.agent(loaded.actions, greedy, None)
    with GameMaker.for_saved(loaded.game, env)() as game:
        loaded.require_game(game)
        return loaded.agent(game.actions, greedy, None)


def film_episode(
    agent: Agent, game: Game, seed: int, patience: int | None = PATIENCE
) -> Iterator[tuple[np.ndarray, float, int]]:
    """One episode, until it stalls: after each step, the screen, the score and the cursor."""
    steps = play_steps(agent, [game], 1, seed, patience)
    for (episode,), (time_step,) in Bar(steps, "Filming", unit="step", leave=False):
        yield time_step.picture, episode.score, episode.cursor


def _show(agent: Agent, game: Game, seed: int, patience: int) -> None:
    checkpoints = agent.episodes.checkpoints
    with Window("--window") as window:
        for frame, score, cursor in film_episode(agent, game, seed, patience):
            window.show(frame, [f"score {score:g}    checkpoint {cursor} of {checkpoints}"])
            window.pace(game.steps_per_second / agent.interface.hold)
            if any(map(window.asks_to_close, window.pygame.event.get())):
                return


@keeping_global_generators()
@stage("Playing")
def rollout(
    run: PathLike,
    episodes: int = 10,
    *,
    video: PathLike | None = None,
    env: GameSource | GameMaker | None = None,
    env_args: Mapping[str, Any] | None = None,
    featurizer: FeaturizerSource | None = None,
    reward: RewardSource | None = None,
    window: bool = False,
    protocol: Protocol = "sticky",
    greedy: bool = False,
    sharpen: bool = True,
    patience: int = PATIENCE,
    seed: int = 0,
    set: ChangesSource = (),
    force: bool = False,
) -> Result:
    """Play whole games from the true start, on seeds that training never used.

    Args:
        run: A folder that `imitate` or `distil` wrote.
        video: Where to write a film of one more episode.
        env: Another level of the game, or your own env again.
        env_args: More keywords for `gym.make`, such as a camera to film with.
        featurizer, reward: Your own code, if the run was made with any.
        protocol: For Atari, `noop` turns sticky actions off, and leaves the no-op starts.
        sharpen: Whether to scale the policy's logits, and guide a strayed agent back.
        patience: If its score cannot fall, a game is cut after this many steps without progress.
        set: Changes to the settings under `agent.play`, as a dict or a list of PATH=VALUE.

    Returns the figures, of which `scores` are the game's own. Raises InputError for a damaged
    run, an unrelated game, or another reward than the run's.
    """
    changes = parsed_changes(set)
    if others := [path for path in changes.values if not path.startswith("agent.play.")]:
        raise InputError(f"--set: {others[0]} is settled by training; rollout takes agent.play")
    require_count(episodes=episodes, patience=patience)
    require_seed(seed)
    with sole_use_of(video), ExitStack() as stack:
        if video is not None:
            check_video_path(video, force=force)
        loaded = open_agent(run, featurizer, reward, sharpen, changes)
        env_args = {**(loaded.camera if env is None else {}), **(env_args or {})}
        maker = GameMaker.for_saved(loaded.game, env, env_args).under(protocol)
        patience *= loaded.patiences
        games = [stack.enter_context(maker()) for _ in range(min(episodes, _GAMES_AT_ONCE))]
        loaded.require_game(games[0])
        agent = loaded.agent(games[0].actions, greedy, None)
        if window:
            _show(agent, games[0], seed, patience)
        figures = summarise(play_episodes(agent, games, episodes, seed, patience))
        if video is not None:
            frames = (frame for frame, _, _ in film_episode(agent, games[0], seed, patience))
            write_video(
                video, frames, games[0].steps_per_second / agent.interface.hold, force=force
            )
    figures |= {"protocol": games[0].member("protocol"), "video": video and str(video)}
    return Result(figures, route_checkpoints=agent.episodes.checkpoints)
