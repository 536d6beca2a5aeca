"""Different runs through Montezuma's first room, found by random search, to record as videos.

The search reads the game's RAM. Only the videos made from its actions reach a featurizer.
"""

import numpy as np

from playalong import make_game

FRAMESKIP = 4
_X, _Y, _ROOM = 42, 43, 3
_ROLLOUT_STEPS = 30


def search_run(seed: int) -> list[int]:
    """Actions that fetch the key and leave the room without losing a life."""
    rng = np.random.default_rng(seed)
    game = make_game("montezuma", exact=True, frameskip=FRAMESKIP)
    lives = game.reset(seed=seed)[1]["lives"]
    ale = game.unwrapped.ale
    first_room = ale.getRAM()[_ROOM]
    reached = {(0, 0, 0): (ale.cloneState(), [])}
    tries = {(0, 0, 0): 0}
    while True:
        best_score = max(score for score, _, _ in reached)
        cells = [cell for cell in reached if cell[0] >= min(best_score, 100)]
        cell = min(cells, key=lambda cell: (tries[cell] + 1) * rng.uniform(1, 2))
        tries[cell] += 1
        state, actions = reached[cell]
        ale.restoreState(state)
        score, action = cell[0], int(rng.integers(game.action_space.n))
        for _ in range(_ROLLOUT_STEPS):
            if rng.random() < 0.2:
                action = int(rng.integers(game.action_space.n))
            _, reward, _, _, info = game.step(action)
            if info["lives"] < lives:
                break
            score, actions, ram = score + int(reward), [*actions, action], ale.getRAM()
            if ram[_ROOM] != first_room:
                return actions
            found = (score, int(ram[_X]) // 8, int(ram[_Y]) // 8)
            if found not in reached or len(actions) < len(reached[found][1]):
                reached[found] = (ale.cloneState(), actions)
                tries.setdefault(found, 0)
