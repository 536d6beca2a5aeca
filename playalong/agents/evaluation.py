"""Playing whole games with a trained agent: from the true start, with no snapshots."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from stable_baselines3.common.utils import set_random_seed

from playalong.agents.agent import Agent
from playalong.agents.episodes import Episode
from playalong.core.budget import Budget
from playalong.core.progress import Bar
from playalong.core.workers import one_thread
from playalong.envs.endings import GAME_OVER, OUT_OF_TIME, TIME_LIMIT, Endings
from playalong.games.adapter import Game, TimeStep
from playalong.games.maker import GameMaker

PATIENCE = 300
LONGEST_GAME = 30_000  # steps; more than ALE allows, and there only for a game with no end
CLOSING_EPISODES = 10
_CLOSING_SHARE, _CLOSING_SECONDS = 0.12, 40
_UNCUT_GAMES_AT_ONCE = 2  # against a clock, since each that is begun must be played out
_FRESH_SEEDS = 2**32  # training seeds count up from the run's own
_CLOSING_SEED = 1_000_003  # so that `rollout`, with the same seed, plays other episodes


class Played(NamedTuple):
    episodes: list[Episode]  # all that have been begun
    time_steps: list[TimeStep]  # of those that were playing


def play_steps(
    agent: Agent,
    games: Sequence[Game],
    episodes: int,
    seed: int,
    patience: int | None,
    may_begin: Callable[[], bool] = lambda: True,
    draw: bool = True,
) -> Iterator[Played]:
    """Yield after each step. Each episode has its own seed, and stalls after `patience` steps."""
    set_random_seed(seed)
    begun: list[Episode] = []
    playing: dict[int, Episode] = {}
    while True:
        playing = {slot: episode for slot, episode in playing.items() if not episode.ending}
        for slot, game in enumerate(games):
            if slot not in playing and len(begun) < episodes and (not begun or may_begin()):
                agent.begin(slot, game.reset((seed + 1) * _FRESH_SEEDS + len(begun), draw))
                begun.append(playing.setdefault(slot, Episode()))
        if not playing:
            return
        slots = list(playing)
        with one_thread():
            choices = agent.choose(slots)
            time_steps = [
                agent.take(c, games[s], draw) for s, c in zip(slots, choices, strict=True)
            ]
            paid = agent.episodes.step(slots, choices, time_steps)
        for (slot, episode), time_step, pay in zip(playing.items(), time_steps, paid, strict=True):
            progress = agent.episodes.progress(slot)
            episode.add_step(time_step.reward, pay, progress, time_step.info)
            if time_step.over:
                episode.ending = GAME_OVER if time_step.terminated else TIME_LIMIT
            else:
                episode.ending = Endings().of(progress, patience or LONGEST_GAME)
            if episode.ending:
                episode.imitation_return += agent.episodes.pay_at_end(slot)
        yield Played(begun, time_steps)


def play_episodes(
    agent: Agent,
    games: Sequence[Game],
    episodes: int,
    seed: int,
    patience: int = PATIENCE,
    out_of_time: Callable[[], bool] = lambda: False,
) -> list[Episode]:
    """Every episode begun. They are cut short only in a game whose score cannot fall.

    In any other, running out of time only stops more from being begun.
    """
    may_cut = games[0].score_only_rises

    def may_begin() -> bool:
        return may_cut or not out_of_time()

    limit, begun = patience if may_cut else None, list[Episode]()
    steps = play_steps(agent, games, episodes, seed, limit, may_begin, agent.needs_pictures)
    with Bar(desc="Evaluating", total=episodes, unit="episode", leave=False) as bar:
        for played in steps:
            begun = played.episodes
            bar.n = len(begun) - len(played.time_steps)
            if may_cut and out_of_time():
                break
    for episode in begun:
        episode.ending = episode.ending or OUT_OF_TIME
    return begun


def closing_seconds(budget: Budget) -> float:
    """What training keeps back for `closing_episodes`."""
    return min(_CLOSING_SECONDS, _CLOSING_SHARE * 60 * (budget.minutes or 0))


def closing_episodes(
    agent_for: Callable[[list[int]], Agent],
    maker: GameMaker,
    seed: int,
    budget: Budget,
    patience: int,
) -> list[Episode]:
    """The few games that end a run. `agent_for` takes the game's actions."""
    games = [maker()]
    is_open_ended = budget.minutes and not games[0].score_only_rises
    at_once = _UNCUT_GAMES_AT_ONCE if is_open_ended else CLOSING_EPISODES
    games += [maker() for _ in range(at_once - 1)]
    agent = agent_for(games[0].actions)
    seed = (seed + _CLOSING_SEED) % 2**31
    episodes = play_episodes(agent, games, CLOSING_EPISODES, seed, patience, budget.is_spent)
    for game in games:
        game.close()
    return episodes
