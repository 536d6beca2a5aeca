"""All that an agent needs in order to keep time. It then plays with no emulator of its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from playalong.timing.cycles import Cycle, Film
from playalong.timing.reference import Reference
from playalong.timing.sight import Palette


@dataclass(frozen=True, eq=False)
class Timetable:
    reference: Reference
    skip: int  # the reference's frames in each of the game's steps
    idle: int  # the action that does nothing
    palette: Palette
    opening: Film
    cycles: dict[int, Cycle]  # by visit
    cursors: np.ndarray  # for each frame, the number of the route's checkpoints passed
    events: np.ndarray  # those of the reference's `display_changes` that the agent must make too

    @cached_property
    def next_stops(self) -> list[int]:
        """For each frame, the first at or after it where the agent may wait."""
        frames = len(self.reference)
        stops = np.concatenate([*(cycle.stops for cycle in self.cycles.values()), [2 * frames]])
        return stops[np.searchsorted(stops, np.arange(frames))].tolist()

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {
            "own": {name: getattr(self, name) for name in ("skip", "idle", "cursors", "events")},
            "reference": {
                name: getattr(self.reference, name) for name in Reference.__annotations__
            },
            "palette": self.palette._asdict(),
            "opening": self.opening._asdict(),
            **{
                str(visit): {**cycle.film._asdict(), "stops": cycle.stops, "runs_on": cycle.runs_on}
                for visit, cycle in self.cycles.items()
            },
        }
        return {
            f"{part}/{name}": np.array(value, order="C")
            for part, values in parts.items()
            for name, value in values.items()
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = array
        own, visits = parts["own"], sorted(int(part) for part in parts if part.isdigit())
        cycles = {
            visit: Cycle(Film(each["pixels"], each["levels"]), each["stops"], bool(each["runs_on"]))
            for visit in visits
            for each in [parts[str(visit)]]
        }
        return cls(
            Reference(**parts["reference"]),
            int(own["skip"]),
            int(own["idle"]),
            Palette(**parts["palette"]),
            Film(**parts["opening"]),
            cycles,
            own["cursors"],
            own["events"],
        )
