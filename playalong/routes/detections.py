"""Reading a batch of game frames as a route does: embeddings, and the avatar if there is one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from playalong.core.errors import InputError
from playalong.core.frames import prepare_frames, to_grey
from playalong.featurizers.avatar.protocol import LIKELY_SCORE, SURE_SCORE, Hint
from playalong.featurizers.state.featurizer import StateFeaturizer
from playalong.routes.checkpoints import centred
from playalong.routes.progress import NOTHING, Detection, Progress
from playalong.routes.route import Route

Frames = Sequence[np.ndarray] | np.ndarray
_NOWHERE = (math.nan,) * 3


class Detector:
    def __init__(self, route: Route) -> None:
        self._featurizer, self._avatar = route.featurizer, route.avatar
        self._reader = route.reader
        self._mean, self._settings = route.course.mean, route.settings.matching
        self._centres = route.rule.centre or route.avatar is None
        self._grey = replace(route.featurizer.frame_format, grey=True)

    def read(self, episodes: Sequence[Progress], frames: Frames) -> None:
        """Set each episode's `seen`, looking first where its avatar last was.

        For a route of states, `frames` may be the env's state vectors instead.
        """
        if self._reader is not None:
            return self._read_states(episodes, frames, self._reader)
        stacks = self._stacks(episodes, frames)
        if self._avatar is None:
            embeddings, spots = self._featurizer.embed(stacks), [_NOWHERE] * len(stacks)
            if not np.isfinite(embeddings).all():
                raise InputError(
                    f"the {self._featurizer.method} featurizer gave an embedding that is not "
                    "finite; for a frame that shows nothing, it should give zeros"
                )
        else:
            found = self._avatar.spot(stacks, [self._hint(progress) for progress in episodes])
            embeddings, spots = self._avatar.embed_positions(found[:, :2]), found.tolist()
        units = centred(embeddings, self._mean) if self._centres else embeddings
        parts = zip(episodes, embeddings, units, to_grey(stacks[:, -1]), spots, strict=True)
        for progress, features, unit, grey, spot in parts:
            progress.seen, progress.features = Detection(unit, grey, *spot), features

    def _read_states(
        self, episodes: Sequence[Progress], given: Frames, reader: StateFeaturizer
    ) -> None:
        greys: Any = repeat(NOTHING.grey)
        if np.ndim(given[0]) == 1:
            states = np.array(given, float)
        else:
            stacks = self._stacks(episodes, given)
            states = reader.read_pairs(stacks[:, [0, -1]])[0][:, 1, : reader.observation_size]
            greys = to_grey(stacks[:, -1])
        if states.shape[1] != reader.observation_size:
            raise InputError(
                f"this route compares states of {reader.observation_size} numbers, and the env "
                f"gave {states.shape[1]}; put the wrapper beneath any that change observations"
            )
        embeddings = reader.embed_states(states)
        units = centred(embeddings, self._mean) if self._mean.any() else embeddings
        for progress, state, features, unit, grey in zip(
            episodes, states, embeddings, units, greys, strict=False
        ):
            progress.seen, progress.state = Detection(unit, grey, *_NOWHERE), state
            progress.features = features
            if progress.first_state is None:
                progress.first_state = state

    def _stacks(self, episodes: Sequence[Progress], frames: Frames) -> np.ndarray:
        depth, size = self._featurizer.frame_stack, self._featurizer.frame_format
        if self._avatar is not None and frames[0].shape[2:] in ((), (1,)):
            size = self._grey  # which is quicker
        stacks = prepare_frames(frames, size)[:, None]
        if depth > 1:
            stacks = stacks.repeat(depth, axis=1)  # a first frame is its own past
            for progress, stack in zip(episodes, stacks, strict=True):
                if progress.earlier_frames is not None:
                    stack[:-1] = progress.earlier_frames
                progress.earlier_frames = stack[1:].copy()
        return stacks

    def follow_avatar(self, progress: Progress) -> None:
        """Update what is known of the avatar by the frame just read."""
        _, _, x, y, score = progress.seen
        progress.steps_unsure = 0 if score > SURE_SCORE else progress.steps_unsure + 1
        if math.isnan(x):
            progress.steps_unseen += 1
            return
        before, progress.position, progress.steps_unseen = progress.position, (x, y), 0
        if before is None or math.dist(before, (x, y)) > self._settings.leap:
            progress.leapt, progress.entered_at = True, progress.position

    def _hint(self, progress: Progress) -> Hint | None:
        """Reading the whole frame is slow, so it is done only when it is likely to help."""
        if progress.position is None:
            return None
        settings, unseen = self._settings, progress.steps_unseen
        wary = (progress.steps_unsure + 1) % settings.wary_every == 0
        place, enough = progress.position, SURE_SCORE if wary else LIKELY_SCORE
        if not progress.steps_unsure:
            enough = settings.faded_score
        if unseen > settings.blink and progress.entered_at is not None:
            # It is hidden, or else dying, and will most likely come back where it came in.
            place = place if unseen % 2 else progress.entered_at
            enough = -math.inf if unseen % settings.lost_every else SURE_SCORE
        return Hint(*place, enough)
