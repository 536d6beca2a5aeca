"""Why an agent fails where it does: by dying, by stalling, or by going on unpaid."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from playalong.agents.episodes import Episode
from playalong.envs.endings import STALLED
from playalong.routes.progress import Progress
from playalong.routes.route import Route

_UNPAID = 3  # checkpoints passed in order, which wandering seldom does
_STRETCH = 6  # checkpoints


@dataclass
class Stretch:
    """How training's latest tries at checkpoints `first` to `last` ended."""

    first: int
    last: int
    tries: int = 0
    died: int = 0
    stalled: int = 0
    """It stayed alive and did not get there: a mistimed jump, or a wait that never ends."""
    unpaid: int = 0
    """It went past the checkpoints' places, and they did not count."""
    unpaid_for: str = ""
    worst: int = 0
    """The checkpoint that most of those sought."""

    @property
    def failure_rate(self) -> float:
        return (self.died + self.stalled + self.unpaid) / self.tries


def note_unpaid(episode: Episode, progress: Progress, route: Route) -> None:
    """Follow the route by place alone, from the last checkpoint that counted."""
    if not progress.steps_since_checkpoint:
        episode.unpaid = 0
        return
    ahead = route.course.embeddings[progress.cursor + episode.unpaid :][: route.rule.look_ahead]
    if (alike := ahead @ progress.seen.embedding > route.rule.threshold).any():
        episode.unpaid += 1 + int(alike.argmax())


def diagnose(episodes: Iterable[Episode], route: Route) -> list[Stretch]:
    """Each stretch that some episode failed, in the route's order."""
    firsts = range(0, len(route), _STRETCH)
    stretches = [Stretch(first, min(first + _STRETCH, len(route)) - 1) for first in firsts]
    places: Counter[int] = Counter()
    for episode in episodes:
        begun, last = sorted((episode.first_checkpoint, episode.cursor))
        for stretch in stretches[begun // _STRETCH : last // _STRETCH + 1]:
            stretch.tries += 1
        if episode.has_failed and episode.cursor < len(route):
            stretch = stretches[episode.cursor // _STRETCH]
            places[episode.cursor] += 1
            if episode.unpaid >= _UNPAID:
                stretch.unpaid += 1
            elif episode.ending == STALLED:
                stretch.stalled += 1
            else:
                stretch.died += 1
    failed = [each for each in stretches if each.tries and each.failure_rate]
    for stretch in failed:
        stretch.worst = max(range(stretch.first, stretch.last + 1), key=places.__getitem__)
        stretch.unpaid_for = _unpaid_for(route, stretch.worst) if stretch.unpaid else ""
    return failed


def _unpaid_for(route: Route, cursor: int) -> str:
    course = route.course
    gate = next(
        (at for at in range(cursor, cursor + route.rule.look_ahead) if at in course.gates), None
    )
    if gate is None:
        return "the room was not recognised"
    is_at_hand = route.matcher.is_at_hand(gate, route.featurizer.frame_format.width)
    return "a required event did not happen" if is_at_hand else "the score line differs"
