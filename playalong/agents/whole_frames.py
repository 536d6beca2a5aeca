"""The agent of Aytar et al.: DQN's network on the last few frames, with its next checkpoints."""

from collections.abc import Sequence
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, NatureCNN

from playalong.agents.cues import Cues, Memory
from playalong.featurizers.training.encoders import mixed_precision
from playalong.routes.progress import Detection, Progress
from playalong.routes.route import Route

_SIDE = 84


class FrameObserver:
    """Grey frames and, with hints, the cosine to each checkpoint that can now be rewarded."""

    def __init__(self, route: Route, depth: int, cues: Cues) -> None:
        self.cues, self._depth, self._ahead = cues, depth, np.arange(route.rule.look_ahead)
        self._checkpoints = np.pad(route.course.embeddings, [(0, len(self._ahead)), (0, 0)])
        self.space = gym.spaces.Dict(
            frames=gym.spaces.Box(0, 255, (depth, _SIDE, _SIDE), np.uint8),
            cosines=gym.spaces.Box(-1, np.inf, (len(self._ahead) + bool(cues.video_steps),)),
        )

    def placed(self, seen: Sequence[Detection]) -> Sequence[Detection]:
        return seen

    def remember(
        self, seen: Detection, action: Any = 0, before: Memory | None = None, state: Any = None
    ) -> Memory:
        newest = cv2.resize(seen.grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)[None]
        earlier = newest.repeat(self._depth, axis=0) if before is None else before.history
        frames = np.concatenate([earlier[1:], newest])
        return Memory(frames[-1], frames, (0, 0), (0, 0), action, seen.embedding.copy())

    def observe(self, now: Sequence[Memory], progress: Sequence[Progress]) -> dict[str, np.ndarray]:
        sought = self._checkpoints[np.array([[each.cursor] for each in progress]) + self._ahead]
        cosines = np.vecdot(sought, np.array([memory.vector for memory in now])[:, None])
        cosines = np.hstack([cosines * self.cues.hints, *self.cues.times(progress)])
        frames = np.array([memory.history for memory in now])
        return {"frames": frames, "cosines": cosines.astype(np.float32)}


class FrameExtractor(BaseFeaturesExtractor):
    def __init__(self, observation_space: gym.spaces.Dict) -> None:
        convolutions = NatureCNN(observation_space["frames"])
        cosines = gym.spaces.flatdim(observation_space["cosines"])
        super().__init__(observation_space, convolutions.features_dim + cosines)
        self.convolutions = convolutions

    def forward(self, observations: dict[str, torch.Tensor]) -> torch.Tensor:
        frames = observations["frames"].contiguous(memory_format=torch.channels_last)
        with mixed_precision(frames.device):
            features = self.convolutions(frames)
        return torch.hstack([features.float(), observations["cosines"]])
