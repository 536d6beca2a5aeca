"""The agent's tuned numbers that are not flags. They are saved with a run."""

from dataclasses import dataclass

from playalong.agents.timed.settings import TimedSettings
from playalong.core.settings import Settings


@dataclass(frozen=True)
class View(Settings):
    """One of the agent's pictures: the scene, or how lately each pixel changed."""

    span: int
    """Prepared pixels. 32 are about three avatars."""
    fade: float | None = None
    """A step's fading of a change. None for the scene, which must come first."""
    signed: bool = True
    """Whether darkening is negative. A flickering laser then sums to nothing."""


@dataclass(frozen=True)
class ObservationSettings(Settings):
    avatar_views: tuple[View, ...] = (
        View(32),
        View(32, 0.65),
        View(32, 0.65, False),
        View(32, 0.9, False),
        View(64, 0.8, False),
        View(64, 0.93),
    )
    """Where the featurizer finds the avatar. Without any, or elsewhere, see `side` and `fades`."""
    avatar_side: int = 16
    """Side of those views, in cells. They can be coarse, since the avatar's position is given
    too."""
    side: int = 32
    """Side of the three views used without an avatar: the scene, recent changes, and older changes
    over twice the width."""
    targets: int = 3
    """Checkpoints ahead whose places are hints."""
    target_pixels: float = 8
    """The unit of those hints, and `speed_pixels` that of the velocity: each is clipped at 2."""
    speed_pixels: float = 2
    long_wait: int = 30
    """Steps: the unit of the time since a checkpoint, and about a laser's period."""
    changed: int = 12
    """Grey levels. A laser in a dark room changes by little more."""
    fades: tuple[float, float] = (0.65, 0.93)
    """A step's fading of those changes, over a few steps and over a few seconds."""
    embedding: int = 256
    """With no point to follow, the frame's embedding is shown, folded to at most this length."""
    whole_frames: int = 0
    """If not 0, so many whole frames take the place of the views and hints, as in the paper."""
    shows_time: bool = True
    """Whether the policy sees the time step where its reward needs that. If not, it sees hints."""
    embedding_gain: float = 6
    """Multiplies the embedding, so that a unit vector counts for as much as the views."""


@dataclass(frozen=True)
class NetworkSettings(Settings):
    width: int = 256
    """Units in the one shared layer. At this input size, convolutions only cost time."""
    head_width: int = 128
    state_width: int = 64
    """Units in each of the two layers of a policy that takes the state. A Q function's layers have
    `head_width`."""
    log_deviation: float = -0.7
    """The log of a state policy's first action noise, in halves of the actions' range."""
    position_bins: int = 40
    """A side, so that a bin is about one step's walk."""
    stretch: int = 6
    """Checkpoints that share an embedding, so that neighbours help each other."""
    checkpoint_gain: float = 3
    """Multiplies the checkpoint's embedding, so that it counts for as much as the views."""
    scene_gain: float = 0.25
    """Walls would drown out a small enemy, so the scene counts for less than what changes."""
    usual_side: int = 32
    """A view with this side has a weight of 1. A coarser view's cells are weighted by their
    area."""
    value_weight: float = 0.05
    """Returns are large, and would swamp the layer that both heads share."""
    target_update_steps: int = 256
    """For dqn, where pay spreads back one step an update."""


@dataclass(frozen=True)
class CloningSettings(Settings):
    batch_size: int = 96
    first_epochs: int = 15
    """Before any reinforcement: enough to be roughly like the search, and no more."""
    first_steps: int = 2000
    """Steps of the demonstration that those epochs cover. The rest is cloned when the agent gets
    there."""
    updates: int = 2
    """Gradient steps before each rollout."""
    trouble: float = 0.5
    """The failure rate above which a checkpoint's actions are cloned again."""
    lead_in: int = 2
    """Checkpoints before it that are cloned too, since a failure is often set up earlier."""
    max_gradient: float = 0.5


@dataclass(frozen=True)
class CurriculumSettings(Settings):
    must_follow_route: bool = True
    """If not, and the reward is not for checkpoints, a missed checkpoint is no failure. Episodes
    then start at a reset, and last as long as the video plus the patience."""
    ends_early: bool = True
    """Whether a death or a stall can end a training episode. If not, it is a whole game."""
    true_start_share: float = 0.1
    """Fraction of the parallel games that play from the true start. Only their episodes are
    reported."""
    starts_per_checkpoint: int = 12
    most_lives: int = 6
    """At most this many lives count in estimating how far a game gets, and so what is worth
    practising."""
    run_up: int = 6
    """Checkpoints before a failing one at which an episode may begin."""
    memory: float = 0.97
    """Decay of a checkpoint's failure statistics each time that it is tried."""
    first_failure_rate: float = 0.3
    fair_trial: int = 10
    """Attempts before a failure rate is believed."""
    unsearched_weight: float = 0.25
    """Where the search failed too, the route itself may be at fault."""
    searched_share: float = 0.7
    """A start comes from the demonstration with this probability times the checkpoint's failure
    rate."""
    searched_every: int = 3
    """Steps between that run's snapshots, which may be in the middle of a wait."""
    snapshot_steps: int = 48
    """Steps after which an episode from a snapshot gives way to another, at its next checkpoint."""
    longest_snapshot_steps: int = 96
    """Length of a snapshot episode under a reward that is not for checkpoints."""
    last_steps: int = 20
    """Played past the route's end, where a video may stop just short of a win."""
    steps_a_checkpoint: int = 4
    """An episode of fixed length lasts the patience plus this many steps for each checkpoint. That
    is about twice what the video takes."""
    penalty_fading: float = 1
    """The share of the death penalty that is let off at a checkpoint that every try fails."""
    recovery_share: float = 0.1
    """Fraction of deaths after which play goes on from the respawn, as it does in a real game."""
    snapshot_recovery_share: float = 0.25
    """That fraction when there are snapshots, since few episodes then pass a respawn point."""
    most_deaths: int = 1
    """Do not save a start state after more than this many deaths. Otherwise start states would
    all drift towards the last life."""


@dataclass(frozen=True)
class VideoStartsSettings(Settings):
    """Lengths of episodes are in the agent's steps."""

    true_start_share: float = 0.3
    """Fraction of the parallel games that play from a reset, and not from a state of the video."""
    steps: int = 100
    """The length of an episode from a state of the video."""
    spare_time: float = 2
    """An episode from a reset lasts this many times as long as the video needs."""
    least_steps: int = 50
    seeds: int = 100
    """Where layouts vary, the resets that are compared with each video's, of which
    `seeds_a_video` are used with that video's states."""
    seeds_a_video: int = 3


@dataclass(frozen=True)
class PlaySettings(Settings):
    """A trained policy's logits are scaled, since the noise that it learned by now costs lives."""

    sharpness: float = 3
    stuck_sharpness: float = 0.7
    stuck_steps: tuple[int, int] = (30, 90)
    """Without a checkpoint, over which the first gives way to the second."""
    astray: int = 15
    """Steps without a checkpoint, after which the route is taken up in whatever room it is in."""
    stuck: int = 60
    """Steps without a checkpoint, after which the cursor may move within the room. After twice as
    many, an event is no longer required."""
    rooms: int = 4
    """Number of room visits before and after the current one to search."""
    moves: int = 4
    """The most times that the guide moves the cursor without progress. 0 turns the guide off."""


UNAIDED_PLAY = PlaySettings(sharpness=1, stuck_sharpness=1, moves=0)


@dataclass(frozen=True)
class AgentTuning(Settings):
    observation: ObservationSettings = ObservationSettings()
    network: NetworkSettings = NetworkSettings()
    cloning: CloningSettings = CloningSettings()
    curriculum: CurriculumSettings = CurriculumSettings()
    video_starts: VideoStartsSettings = VideoStartsSettings()
    timed: TimedSettings = TimedSettings()
    play: PlaySettings = PlaySettings()
    averaging_steps: int = 512
    """At least, of all workers together, between two averagings of their weights."""
    final_annealing: float = 0.1
    """Over the second half of training, the learning rate and exploration fall to this fraction."""

    def annealing(self, share_spent: float) -> float:
        return min(1.0, 1 - 2 * (1 - self.final_annealing) * (min(share_spent, 1) - 0.5))
