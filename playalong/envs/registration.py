"""The Gymnasium ids that `import playalong` adds."""

import gymnasium as gym


def register_envs() -> None:
    gym.register("playalong/Atari-v0", entry_point="playalong.games.atari:AtariGame")
    gym.register(
        "playalong/MontezumaImitation-v0", entry_point="playalong.envs.montezuma:MontezumaImitation"
    )
    gym.register("playalong/Zelda-v0", entry_point="playalong.games.zelda.game:ZeldaGame")
    gym.register(
        "playalong/ZeldaImitation-v0", entry_point="playalong.envs.zelda.imitation:ZeldaImitation"
    )
    gym.register("playalong/Retro-v0", entry_point="playalong.games.retro.game:RetroGame")
    gym.register("playalong/MiniGrid-v0", entry_point="playalong.games.minigrid:MiniGridGame")
    gym.register("playalong/CoinRun-v0", entry_point="playalong.games.coinrun:CoinRunGame")
