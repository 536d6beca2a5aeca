"""The tuned numbers of training, which a featurizer saves. Each method adds its own."""

from dataclasses import dataclass

from playalong.core.settings import Settings


@dataclass(frozen=True)
class AugmentationSettings(Settings):
    """Wide enough to cover other emulators' palettes and people's uploads. Levels are 0 to 1."""

    blur_chance: float = 0.4
    blur: tuple[float, float] = (0.3, 0.9)
    """Pixels: what rescaling and compression do."""
    colour_noise: float = 0.1
    """The deviation of each weight in the mix of channels."""
    swap_chance: float = 0.1
    """Probability of swapping red and blue, which is the commonest mistake in recordings."""
    greyness: tuple[float, float] = (-1, 1.3)
    """Clipped to 0 and 1, so that full colour and full grey are both common."""
    log_gamma: float = 0.4
    black: float = 0.15
    """The most that black is raised. Half the pictures keep it."""
    white: tuple[float, float] = (0.75, 1.25)


CROPS_ALONE = AugmentationSettings(
    blur_chance=0,
    colour_noise=0,
    swap_chance=0,
    greyness=(0, 0),
    log_gamma=0,
    black=0,
    white=(1, 1),
)


@dataclass(frozen=True)
class ValidationSettings(Settings):
    share: float = 0.1
    """Held out from each video's end, since frames drawn at random have twins in training."""
    batches: int = 4
    """Enough to show a trend, for a small part of the training time."""
    probe_frames: int = 96
    """Embedded to look for collapse."""
    least_spread: float = 0.02
    """Embeddings have collapsed if their spread is below this fraction of their length. No
    threshold then tells places apart."""
    least_rank: float = 1.5
    """With less, the embedding is nearly a line."""


@dataclass(frozen=True)
class Tuning(Settings):
    """A featurizer's `tuning`. Its constructor's arguments are its `settings()` instead."""

    default_steps: int = 2000
    """A few minutes on a CPU."""
    learning_rate: float = 1e-3
    """Adam's usual."""
    warm_up_steps: int = 20
    """Adam's first steps are its least reliable."""
    final_rate_share: float = 0.02
    """Where the cosine schedule ends, so that the last steps still count."""
    play_share: float = 0.5
    """Own play stops after this fraction of `fit`'s minutes, so that training has the rest."""
    augmentation: AugmentationSettings = AugmentationSettings()
    validation: ValidationSettings = ValidationSettings()


@dataclass(frozen=True)
class FocusSettings(Settings):
    window: int = 256
    """Frames of a video that a batch is drawn from, so that most show the same room."""
    references: int = 24
    """Number of the window's frames that each frame is compared with."""
    changed: float = 0.06
    """From 0 to 1. A smaller difference is compression."""
    rarity: float = 12
    """How strongly rare things draw the maps. An enemy is in each spot of its patrol often."""
    scenery_weight: float = 1
    overlap_weight: float = 2
    """Enough to send each map to a thing of its own."""
    leap: float = 3.2
    """In places, from one frame to the next. A map that goes further has changed its thing."""
    steadiness: float = 4
    """The power of the share of frames with no leap, so that covering ground by leaps fails."""
    memory: float = 0.98
    """Decay of a heat map's merit at each batch. It remembers several batches of every video."""


@dataclass(frozen=True)
class HeatMapSettings(Settings):
    """The small encoder's."""

    maps: int = 3
    """The avatar and two other things. More go to scenery."""
    places_a_side: int = 16
    """About one to an avatar's width."""
    blur: float = 1.0
    """In places, so that neighbouring ones stay similar."""
    sharpness: float = 3
    """Multiplies the logits, so that a map settles on one thing early."""
    focus: FocusSettings = FocusSettings()


@dataclass(frozen=True)
class BranchSettings(Settings):
    """Own play for TDC. Times are in game steps."""

    branches: int = 3
    """Actions tried from a snapshot, which give two pairs."""
    hold: tuple[int, int] = (2, 8)
    """Long enough to move, and short enough to stay near."""
    longest_wait: int = 24
    """Enough for an enemy to move well away."""
    settling_steps: int = 8
    """Enough to land from a jump."""
    changed: int = 16
    """Grey levels, out of 255, by which a pixel must change. Less is a flicker of the palette."""
    same_effect: float = 0.6
    """The overlap of what actions move before and after a wait, if the wait changed nothing."""
    cells_a_side: int = 16
    """Cells on a side of the archive: about one to an avatar's width."""
    snapshots_a_cell: int = 8
    """Snapshots kept for each cell, so that a place is seen at several times."""
    visit_noise: float = 2
    """Breaks ties between cells that are visited about as often."""
