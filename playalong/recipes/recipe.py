"""What a recipe decides. The flags of `imitate` override any part of it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from playalong.agents.settings import AgentSettings
from playalong.agents.tuning import AgentTuning
from playalong.demos.demonstration import Demonstration
from playalong.followers.follower import Follower
from playalong.games.adapter import Game
from playalong.routes.route import Route
from playalong.routes.rule import Rule


class Recipe(ABC):
    """`imitate` fits the featurizer, runs any follower, audits the reward, and trains.

    The reward is the featurizer's `usual_reward`.
    """

    name: ClassVar[str]
    route_share: ClassVar[float] = 0.35
    """The most of the minutes that the route may take. One that is cut short caps the agent."""
    trains_on_demonstrations: ClassVar[bool] = True
    """Whether training can use a demonstration, if the user gives one or names a follower."""
    rule: ClassVar[Rule | None] = None
    """The rule for checkpoints. None means the default rule, or a saved route's own."""
    changes: ClassVar[dict[str, Any]] = {}
    """Changes to the route's settings, by the dotted paths that `--set` takes."""
    obeys_audit: ClassVar[bool] = True
    """Whether a failed audit stops training. If not, it is only a warning."""

    @abstractmethod
    def featurizer(self, game: Game) -> str | None:
        """The method to fit. None leaves that to `featurizers.default`, which plays to find out."""

    def clones_videos(self, game: Game) -> bool:
        """Whether `bco` takes the place of a route and a reward, where the user names neither."""
        return False

    def follower(self) -> Follower | None:
        """What recovers a demonstration from the video. None trains from the reward alone."""
        return None

    def rereadings(self, game: Game) -> tuple[float, ...]:
        """After each of these shares of what is left, the featurizer sees the agent's play."""
        return ()

    def keeps_time(
        self, game: Game, flags: AgentSettings, route: Route, found: Demonstration | None
    ) -> bool:
        """Whether the agent learns to keep time with `found`, where the user names no reward.

        `game` is exact, so it has no sticky actions.
        """
        return False

    def timed_settings(self, flags: AgentSettings) -> AgentSettings:
        """As `settings`, for an agent that keeps time."""
        return flags

    def settings(self, game: Game, flags: AgentSettings, route: Route) -> AgentSettings:
        """The learner's settings, given the user's flags."""
        return flags

    def tuning(self, usual: AgentTuning) -> AgentTuning:
        """How training episodes start and end, and how the trained agent plays."""
        return usual
