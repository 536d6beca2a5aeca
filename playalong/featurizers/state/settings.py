"""The tuned numbers of the `state` featurizer. Spreads are standard deviations."""

from dataclasses import dataclass

from playalong.featurizers.training.settings import Tuning


@dataclass(frozen=True)
class StateTuning(Tuning):
    default_steps: int = 1500
    learning_rate: float = 2e-3
    batch_size: int = 32
    play_share: float = 0.35
    area: int = 100 * 100
    """Pixels in a prepared frame, which has the screen's shape."""
    pairs_a_second: float = 15
    """The two frames of a pair are this far apart in the env's own time, so that motion shows."""
    actions_a_second: float = 25
    """An agent repeats each action for about this long."""
    longest_gap: int = 4
    """Steps. Some envs state a frame rate that is far above what their motion needs."""
    rounds: int = 8
    """Each draws new frames, near the latest estimate of the video if the state can be set."""
    frames_a_round: int = 1000
    scales: tuple[float, ...] = (2.4, 4)
    """Where the size can be chosen, frames are drawn at these multiples of the prepared size.
    Textures blur differently at each, and the reader must not rely on that."""
    reset_share: float = 0.15
    """The share of those frames that still come from resets."""
    clip_frames: tuple[int, int] = (3, 8)
    """The most frames in a clip that starts from an estimate, and in one from a reset."""
    noise: tuple[float, float] = (1.0, 0.25)
    """Added to an estimate in the second round and in the last, in spreads of random play."""
    noise_factors: tuple[float, ...] = (0.1, 0.5, 1, 1.5)
    """One of these multiplies that noise. The least keeps a foot or a hand in contact."""
    memory: float = 0.5
    """A round's frames are drawn for a batch this often, relative to the next round's."""
    held_out: float = 0.1
    """The share of clips on which the reading error is measured."""
    shown: float = 0.5
    """The picture shows a dimension if reading it leaves this share of the error of guessing."""
    video_error: float = 1.5
    """The deviation of a video's reading, in median errors of held-out drawings."""
    filtered_rounds: int = 2
    filtered_steps: int = 600
    """Once a video is known to be thinned, this many rounds take their speeds from the physics
    filter, which is run on this many of its steps."""
    novelty: float = 2
    unrelated: float = 0.45
    """A frame is distrusted if its features are far from every drawing's: `novelty` times as far
    as a held-out drawing's, and `unrelated` times as far as two random drawings' are apart."""
    other_scenery: float = 18
    """It is also distrusted if its map of detail is this many grey levels further from every
    drawing's than the video's opening is."""
    remembered: int = 768
    """Drawings whose features are saved for that comparison."""
