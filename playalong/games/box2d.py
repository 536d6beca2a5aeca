"""Setting the state of a Box2D env, by moving its bodies."""

from typing import Any

import numpy as np


class StockBox2D:
    """The vector is the root body's position, angle and their speeds, then each hinge's two."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def _hinges(self) -> list[Any]:
        """Parents come before their children, as they were made."""
        return self._env.world.joints

    def get_state_vector(self) -> np.ndarray:
        root = (hinges := self._hinges())[0].bodyA
        own = [*root.position, root.angle, *root.linearVelocity, root.angularVelocity]
        return np.array([*own, *(each for hinge in hinges for each in (hinge.angle, hinge.speed))])

    def state_limits(self) -> np.ndarray:
        limits = np.full((2, len(self.get_state_vector())), [[-np.inf], [np.inf]])
        limits[:, 6::2] = np.transpose([hinge.limits for hinge in self._hinges()])
        return limits

    def set_state_vector(self, vector: np.ndarray) -> None:
        hinges, values = self._hinges(), vector.tolist()
        # A hinge's angle is measured from how its bodies lay when it was made.
        offsets = [hinge.bodyB.angle - hinge.bodyA.angle - hinge.angle for hinge in hinges]
        root = hinges[0].bodyA
        root.position, root.angle = values[:2], values[2]
        root.linearVelocity, root.angularVelocity = values[3:5], values[5]
        parts = zip(hinges, offsets, values[6::2], values[7::2], strict=True)
        for hinge, offset, angle, speed in parts:
            parent, child = hinge.bodyA, hinge.bodyB
            child.angle = parent.angle + offset + angle
            child.position += hinge.anchorA - hinge.anchorB
            child.angularVelocity = parent.angularVelocity + speed
            slip = [body.GetLinearVelocityFromWorldPoint(hinge.anchorA) for body in (parent, child)]
            child.linearVelocity += slip[0] - slip[1]
