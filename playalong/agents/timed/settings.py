"""The tuned numbers of the agent that keeps time. They are saved with a run.

Distances are in avatar sizes, and times in the game's steps, unless a field says otherwise.
"""

from dataclasses import dataclass

from playalong.core.settings import Settings
from playalong.timing.settings import TimingSettings


@dataclass(frozen=True)
class TimedRewardSettings(Settings):
    """A failure costs 1."""

    distance_cost: float = 0.02
    """The most that one step's distance from the demonstration can cost."""
    near: float = 0.6
    """The distance that costs 63% of that."""
    setback_cost: float = 0.25
    """For a step that changes the score line where the demonstration does not."""


@dataclass(frozen=True)
class HintSettings(Settings):
    lags: tuple[int, int] = (-8, 2)
    """The range, about the clock, in which the agent's place on the demonstration is sought."""
    shown_times: tuple[float, ...] = (-1, -0.5, 0, 0.5, 1, 2, 4, 8)
    """The times, from now, at which the policy is shown the demonstration's position."""
    action_times: tuple[float, ...] = (-1, 0, 0.5, 1, 2, 3)
    """The edges of the spans, from the agent's place, over which it is shown the actions."""
    fine_unit: float = 0.2
    """The unit of small offsets in the policy's input. Large ones are compressed."""


@dataclass(frozen=True)
class TimedNetworkSettings(Settings):
    width: int = 128
    stretch: float = 2
    """The spacing, along the demonstration, of the learned vectors."""
    own_width: int = 16
    """The part of such a vector that is an input. The rest is added to the policy's outputs."""
    stretch_gain: float = 5
    """Multiplies those vectors, so that they learn quickly although each is seldom used."""
    nudge_gain: float = 2
    """Multiplies the part that is added to the outputs once more."""
    stretch_epsilon: float = 1e-3
    """Adam's epsilon for those vectors. Adam would otherwise move a vector as far for noise as
    for a failure, since most batches give it no gradient."""
    first_mixture: tuple[float, ...] = (0.02, 0.3, 0.6, 0.03, 0.01, 0.04)
    """The weight with which each span of `action_times` is copied at first, and then the weight of
    the step at the clock's own time."""
    floor: float = 0.001
    """The chance, at first, of each action that the demonstration does not take near there."""
    value_weight: float = 0.5


@dataclass(frozen=True)
class PracticeSettings(Settings):
    steps: int = 48
    """The length of an episode from a snapshot."""
    stretch: int = 4
    """Failures are counted, and snapshots kept, in stretches of this length."""
    run_up: tuple[int, int] = (2, 9)
    """An episode begins this many stretches before the one that it is to practise."""
    first_failure_rate: float = 0.03
    memory: float = 0.98
    """Decay of a stretch's failure statistics each time that it is tried."""
    setback_share: float = 0.5
    """An episode's first setback counts as this much of a failure, in choosing what to practise."""
    highest_rate: float = 0.2
    """A stretch that fails more often gets no more practice, since it may be impossible."""
    even_share: float = 0.3
    """Episodes that are spread evenly, for each that goes by the failure rates."""
    own_share: float = 0.6
    """Fraction of starts that are the agent's own states, where it has some."""
    kept: int = 6
    """The agent's own snapshots in each stretch."""
    save_every: int = 12
    saved_distance: float = 0.9
    """A state that is further from the demonstration is not kept."""
    true_start_share: float = 0.35
    """Fraction of the parallel games that play the whole demonstration from the true start. The
    learning curve shows how far those get before their first failure."""
    trail: int = 24
    """The snapshots to which such a game can go back."""
    recovery_share: float = 0.35
    """Fraction of its deaths and slips after which such a game plays on."""
    grace: int = 50
    """Steps after that in which straying is no failure, since a respawn takes so long."""
    last_steps: int = 6
    """By this much an agent may come to the demonstration's end early or late."""


@dataclass(frozen=True)
class WanderingSettings(Settings):
    stalled: int = 40
    """Steps without progress, after which an agent that is off the path tries random actions."""
    gain: float = 0.1
    """It keeps to an action for as long as each look finds it this much nearer to the path."""


@dataclass(frozen=True)
class RehearsalSettings(Settings):
    share: float = 0.4
    """Fraction of the minutes that training leaves for it. It ends sooner if it is done."""
    resets: int = 150
    """Enough to meet each of Atari's 30 no-op starts."""
    opening: int = 80
    """For this long, each state is compared with those of the runs from other starts."""
    mark_every: int = 8
    clearance: int = 24
    """Failures within this time of one another are tries at the same obstacle."""
    tries: tuple[int, int, int] = (12, 40, 500)
    """At one obstacle, before putting up with a setback, a missed event, and a slip or a death."""
    sharpness: tuple[float, float] = (0.35, 3)
    """The range of the factor on the policy's logits when it tries again."""
    stalled: int = 100
    """A run ends after this many steps without progress."""


@dataclass(frozen=True)
class TimedSettings(Settings):
    timing: TimingSettings = TimingSettings()
    reward: TimedRewardSettings = TimedRewardSettings()
    hints: HintSettings = HintSettings()
    network: TimedNetworkSettings = TimedNetworkSettings()
    practice: PracticeSettings = PracticeSettings()
    wandering: WanderingSettings = WanderingSettings()
    rehearsal: RehearsalSettings = RehearsalSettings()
