"""The videos that the benchmarks learn from."""

from pathlib import Path

from harness import ROOT, playalong

SHARED = ROOT.parent / "shared"
RECORDED = ROOT / "runs" / "footage"

# Other people's Montezuma's Revenge clips, and the score that each ends on.
FINAL_SCORES = {
    "coach.gif": 3600,
    "hauf3n.mp4": 2500,
    "itsukara.mp4": 500,
    "kapturowski.gif": 3600,
    "kazemipour.avi": 3600,
    "kerkhoff.gif": 8000,
    "michalnand.gif": 6600,
    "victorsun.mp4": 500,
}
# Their clips of other games. Freeway's last digit may be a 5 or a 6.
ATARI_CLIPS = {
    "whole/alien": ("alien", 100),
    "whole/asterix": ("asterix", 300),
    "whole/breakout-60fps": ("breakout", 402),
    "whole/hero": ("hero", 75),
    "whole/ms-pacman": ("ms_pacman", 120),
    "whole/pong": ("pong", 20),
    "whole/pong-60fps": ("pong", 20),  # it cuts away at 20 to 1, as the last point is won
    "whole/riverraid": ("riverraid", 540),
    "whole/seaquest": ("seaquest", 80),
    "whole/seaquest-grey": ("seaquest", 1480),
    "other-emulators/adventure": ("adventure", 0),
    "other-emulators/alien-two-games": ("alien", 340),
    "other-emulators/amidar": ("amidar", 12),
    "other-emulators/beam-rider": ("beam_rider", 0),
    "other-emulators/pitfall": ("pitfall", 0),
    "thinned/venture": ("venture", 1200),
    "thinned/gravitar": ("gravitar", 2850),
    "thinned/qbert": ("qbert", 7875),
    "thinned/space-invaders": ("space_invaders", 2005),
    "thinned/freeway": ("freeway", 5),
    "thinned/boxing": ("boxing", 100),
    "thinned/breakout": ("breakout", 317),
    "thinned/pong": ("pong", 20),
}
# Other people's action logs, and their games.
RECORDINGS = {
    "montezuma-71500.skip1": "montezuma",
    "pitfall-48990.skip1": "pitfall",
    "private-eye-100400.skip4": "private-eye",
}


def video_for(name: str) -> tuple[Path, str]:
    """The video and game of a clip or an action log. Any other name is a game with a solver."""
    if name in FINAL_SCORES:
        return SHARED / "footage" / "montezuma" / name, "montezuma"
    if name in ATARI_CLIPS:
        game = ATARI_CLIPS[name][0].title().replace("_", "")
        return next((SHARED / "footage" / "atari").glob(f"{name}.*")), f"ALE/{game}-v5"
    video, env = RECORDED / f"{name}.mp4", RECORDINGS.get(name, name)
    player = (
        ("--actions", SHARED / "actions" / f"{name}.txt") if name in RECORDINGS else ("--solver",)
    )
    if not video.exists():
        flags = (*player, "--look", "uploaded", "--out", video)
        playalong("record", env, *flags, log=RECORDED / "log", jobs=1)
    return video, env
