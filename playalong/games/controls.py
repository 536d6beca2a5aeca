"""Which keys play which game. Keys go by pygame's names."""

from collections.abc import Sequence
from dataclasses import dataclass

from playalong.core.errors import InputError
from playalong.games.adapter import Game


@dataclass(frozen=True)
class Controls:
    """`chords[action]` is the keys of an action. With no empty chord, the game waits for a key."""

    chords: Sequence[frozenset[str]]
    hint: str

    @property
    def real_time(self) -> bool:
        return frozenset() in self.chords

    def uses(self, key: str) -> bool:
        return any(key in chord for chord in self.chords)

    def action(self, keys: Sequence[str]) -> int | None:
        """The action for keys listed oldest first: the largest chord, and then the newest."""
        held = [action for action, chord in enumerate(self.chords) if chord <= set(keys)]

        def rank(action: int) -> tuple[int, int]:
            return len(self.chords[action]), sum(map(keys.index, self.chords[action]))

        return max(held, key=rank, default=None)


def one_key_each(*keys: str) -> list[frozenset[str]]:
    return [frozenset([key]) for key in keys]


def controls_for(game: Game) -> Controls:
    if (own := game.member("keyboard_controls")) is not None:
        return own()
    if game.is_continuous:
        raise InputError(f"{game.name}: its actions are continuous, so the keyboard cannot play it")
    digits = "0123456789"[: len(game.all_actions)]
    return Controls(one_key_each(*digits), f"0 to {digits[-1]} each take one action")
