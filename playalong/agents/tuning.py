"""The agent's tuned numbers that are not flags. They are saved with a run."""

from dataclasses import dataclass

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
    """Of those pictures. They can be coarse, since the avatar's own place is given exactly."""
    side: int = 32
    """Of three pictures: the scene, recent changes, and lasting ones at twice the width."""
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
    embedding_gain: float = 6
    """So that a unit vector counts for as much as the pictures."""


@dataclass(frozen=True)
class NetworkSettings(Settings):
    width: int = 256
    """Of the one shared layer. At this size, convolutions only cost time."""
    head_width: int = 128
    state_width: int = 64
    """Of the two layers of a policy that takes the state. A Q function's have `head_width`."""
    position_bins: int = 40
    """A side, so that a bin is about one step's walk."""
    stretch: int = 6
    """Checkpoints that share an embedding, so that neighbours help each other."""
    checkpoint_gain: float = 3
    """So that knowing the checkpoint counts for as much as the picture."""
    scene_gain: float = 0.25
    """Walls would drown out a small enemy, so the scene counts for less than what changes."""
    usual_side: int = 32
    """Of pictures that count as they are. A coarser one's cells count by their area."""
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
    """Of the run that those cover. The rest is cloned when the agent gets there."""
    updates: int = 2
    """Gradient steps before each rollout."""
    trouble: float = 0.5
    """The failure rate above which a checkpoint's actions are cloned again."""
    lead_in: int = 2
    """Checkpoints before it that are too, since a slip is often set up a little earlier."""
    max_gradient: float = 0.5


@dataclass(frozen=True)
class HesitationSettings(Settings):
    steps: int = 2
    """Before a death, that are labelled idle. 0 turns this off."""
    weight: float = 3
    max_gradient: float = 0.5


@dataclass(frozen=True)
class CurriculumSettings(Settings):
    must_follow_route: bool = True
    """If not, and the reward is not for checkpoints, a missed checkpoint is no failure. Episodes
    then start at a reset, and last as long as the video plus the patience."""
    true_start_share: float = 0.1
    """Of the games being played. Theirs are the episodes that are reported."""
    starts_per_checkpoint: int = 12
    proof: int = 0
    """Checkpoints that must follow a snapshot. Any at all would keep only the lucky arrivals."""
    most_lives: int = 6
    """Of a game's lives, that count in judging how far it gets, and so what is worth practising."""
    run_up: int = 6
    """Checkpoints before a failing one at which an episode may begin."""
    memory: float = 0.97
    """Of a failure rate, at each passage of its checkpoint."""
    first_failure_rate: float = 0.3
    fair_trial: int = 10
    """Attempts before a failure rate is believed."""
    unsearched_weight: float = 0.25
    """Where the search failed too, the route itself may be at fault."""
    searched_share: float = 0.7
    """Of starts, times the failure rate, that come from the search's run."""
    searched_every: int = 3
    """Steps between that run's snapshots, which may be in the middle of a wait."""
    pause_share: float = 0.06
    """Of drills, that are preceded by a pause. Each pause supplies the next few starts."""
    recovery_pause_share: float = 0.25
    """The same of respawns."""
    longest_pause: int = 36
    """Steps: a little over a laser's period."""
    pause_proof: int = 8
    """Further steps of standing still that a start must survive."""
    pause_every: int = 5
    """Steps between the starts that one pause supplies."""
    drill: int = 48
    """Steps after which an episode from a snapshot gives way to another, at its next checkpoint."""
    longest_drill: int = 96
    """The same under a reward that does not pay for checkpoints."""
    last_steps: int = 20
    """Played past the route's end, where a video may stop just short of a win."""
    freeze: int = 8
    """Steps of one picture, though the agent acts, that double the patience. Some games take a
    life only after a pause."""
    steps_a_checkpoint: int = 4
    """Of an episode of fixed length, beside the patience: about twice what the video takes."""
    daring: float = 1
    """The share of the death penalty that is let off at a checkpoint that every try fails."""
    caution: float = 4
    """Death penalties that are added to any slip, a stall too, as exploration falls to nothing.
    From the start, they would teach the agent to wait for ever."""
    mishap_cost: float = 0.2
    """For each pixel of a score or an inventory that changes where the video's does not."""
    recovery_share: float = 0.1
    """Of lost lives that are played on from, since real games go on after a slip."""
    drill_recovery_share: float = 0.25
    """The same with snapshots, where few episodes pass a place of respawning."""
    slips_kept: int = 1
    """The most behind a snapshot. Otherwise they would all drift towards the last life."""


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
    """The same within the room. After twice as many, a lasting change is no longer required."""
    rooms: int = 4
    """Stays either way, in which it is looked for."""
    moves: int = 4
    """Of the cursor, while it gets no further. 0 turns all this off."""


UNAIDED_PLAY = PlaySettings(sharpness=1, stuck_sharpness=1, moves=0)


@dataclass(frozen=True)
class AgentTuning(Settings):
    observation: ObservationSettings = ObservationSettings()
    network: NetworkSettings = NetworkSettings()
    cloning: CloningSettings = CloningSettings()
    hesitation: HesitationSettings = HesitationSettings()
    curriculum: CurriculumSettings = CurriculumSettings()
    play: PlaySettings = PlaySettings()
    averaging_steps: int = 512
    """At least, of all workers together, between two averagings of their weights."""
    final_strength: float = 0.1
    """Of the learning rate and exploration. They fall to it over the second half."""

    def strength(self, share_spent: float) -> float:
        return min(1.0, 1 - 2 * (1 - self.final_strength) * (min(share_spent, 1) - 0.5))
