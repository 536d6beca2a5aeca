"""The reader: a small network from two frames to the state at each."""

import cv2
import numpy as np
import torch
from torch import nn

from playalong.core.frames import FrameFormat, to_grey
from playalong.featurizers.training.encoders import mixed_precision

FEATURES, _KEYPOINTS, _FLOW_CELLS = 128, 16, 10
_CLOSE_UPS, _DROPOUT = 4, 0.1
_HEAT_GAIN = 3.0  # so that keypoints begin sharp enough to settle on something
_COLOUR_NOISE = 8  # levels
_FLOW_UNIT = 3.0  # pixels
_KEYPOINT_GAIN, _MOTION_GAIN = 3.0, 20.0  # a keypoint moves by a small share of the picture


def optical_flow(pairs: np.ndarray) -> np.ndarray:
    """How each cell of a coarse grid moves in each pair. A sliding floor shows a body's speed."""
    search = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    flows = np.zeros((len(pairs), _FLOW_CELLS, _FLOW_CELLS, 2), np.float32)
    for pair, cells in zip(pairs, flows, strict=True):
        first, second = to_grey(pair)
        flow = search.calc(first, second, None)  # type: ignore[call-overload]
        cells[:] = cv2.resize(flow, cells.shape[:2], interpolation=cv2.INTER_AREA)
    return np.arcsinh(flows.reshape(len(pairs), 2 * _FLOW_CELLS**2) / _FLOW_UNIT)


def _halving(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, 2, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Reader(nn.Module):
    """Each frame gives features and keypoints, and the pair gives optical flow.

    A keypoint is the softmax-weighted position of one feature map. It places a small object to a
    fraction of a pixel, which a dense layer learns only from very many examples.
    """

    background: torch.Tensor
    whitening: torch.Tensor
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, size: FrameFormat, outputs: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(_halving(3, 16, 4), _halving(16, 32))
        self.keypoints = nn.Conv2d(32, _KEYPOINTS, 1)
        self.body = nn.Sequential(
            _halving(32, 48), _halving(48, 64), nn.Flatten(), nn.Dropout(_DROPOUT)
        )
        with torch.no_grad():
            maps = self.eval().stem(torch.zeros(1, 3, size.height, size.width))
            cells = self.body(maps).shape[1] // 64
        self.frame = nn.Sequential(nn.Linear(64 * cells, FEATURES), nn.LayerNorm(FEATURES))
        self.motion = nn.Linear(2 * _FLOW_CELLS**2, FEATURES)
        self.close_up = nn.Sequential(
            nn.Linear(2 * _CLOSE_UPS * 32, FEATURES), nn.LayerNorm(FEATURES)
        )
        joined = 3 * FEATURES + 4 * _KEYPOINTS + 1
        self.hidden = nn.Sequential(
            nn.Linear(joined, 256), nn.SiLU(), nn.Linear(256, 256), nn.SiLU()
        )
        self.output = nn.Linear(256 + joined, outputs)
        self.register_buffer("background", torch.zeros(size.shape))
        self.register_buffer("whitening", torch.eye(3))
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("spread", torch.ones(outputs))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, pairs: torch.Tensor, flows: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """From levels of 0 to 255, shaped (batch, 2, height, width, 3), and their `optical_flow`.

        Returns each frame's standardised state, (batch, 2, outputs), and its features.
        """
        batch, frames = len(pairs), (pairs - self.background).flatten(0, 1) @ self.whitening
        with mixed_precision(pairs.device):
            maps = self.stem(frames.permute(0, 3, 1, 2))
            heat, features = self.keypoints(maps), self.frame(self.body(maps))
        weights = (_HEAT_GAIN * heat.float()).flatten(2).softmax(dim=2)
        points = _expected_positions(weights.view(heat.shape)).view(batch, 2, -1)
        # What lies at a keypoint, such as an object's tilt, is learned once for every place.
        near = (weights[:, :_CLOSE_UPS] @ maps.float().flatten(2).mT).view(batch, 2, -1)
        near = self.close_up(torch.cat([near, near.flip(1)], dim=2))
        features = features.float().view(batch, 2, -1)
        moved = _MOTION_GAIN * (points[:, 1:] - points[:, :1])
        shared = torch.cat([self.motion(flows)[:, None], moved], dim=2).expand(-1, 2, -1)
        which = torch.tensor([[-1.0], [1.0]], device=pairs.device).expand(batch, 2, 1)
        joined = torch.cat([features, near, _KEYPOINT_GAIN * points, shared, which], dim=2)
        return self.output(torch.cat([self.hidden(joined), joined], dim=2)), features

    def fit_colours(self, frames: np.ndarray) -> None:
        """Subtract their mean, and whiten colours, so that a small coloured thing stands out."""
        mean = frames.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov((frames[::8] - mean).reshape(-1, 3).T))
        self.background.copy_(torch.from_numpy(mean))
        self.whitening.copy_(torch.from_numpy(axes / np.sqrt(variances + _COLOUR_NOISE**2)))

    @torch.no_grad()
    def standardise(self, mean: torch.Tensor, spread: torch.Tensor, keep_outputs: bool) -> None:
        """Change the outputs' units, and optionally keep the states that they stand for."""
        if keep_outputs:
            self.output.weight *= (self.spread / spread)[:, None]
            self.output.bias.copy_((self.output.bias * self.spread + self.mean - mean) / spread)
        self.mean.copy_(mean)
        self.spread.copy_(spread)


def _expected_positions(weights: torch.Tensor) -> torch.Tensor:
    rows, columns = (torch.linspace(-1, 1, n, device=weights.device) for n in weights.shape[2:])
    return torch.cat([weights.sum(2) @ columns, weights.sum(3) @ rows], dim=1)
