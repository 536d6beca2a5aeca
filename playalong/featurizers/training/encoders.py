"""Networks from pictures to vectors, and the conversions around them."""

import copy
import math
from typing import Any, cast

import cv2
import numpy as np
import torch
from torch import nn

from playalong.featurizers.compiled import CompiledConvolutions
from playalong.featurizers.training import focus
from playalong.featurizers.training.settings import HeatMapSettings

Stacks = np.ndarray | torch.Tensor  # uint8 (batch, stack, height, width, channels)

_STRIDE = 4
_PIXELS_IN_CACHE = 2**16


def to_pictures(stacks: Stacks, device: torch.device) -> torch.Tensor:
    """As floats from 0 to 1, shaped (batch, stack * channels, height, width)."""
    if isinstance(stacks, torch.Tensor):
        return stacks.movedim(1, 3).flatten(3).permute(0, 3, 1, 2).float().mul_(1 / 255)
    pixels = torch.from_numpy(np.require(_side_by_side(stacks), requirements=["C", "W"]))
    return pixels.to(device).permute(0, 3, 1, 2).float().mul_(1 / 255)


def _side_by_side(stacks: np.ndarray) -> np.ndarray:
    """As (batch, height, width, stack * channels). NumPy would copy three bytes at a time."""
    batch, stack, height, width, channels = stacks.shape
    if stack == 1 or not batch:
        return stacks.reshape(batch, height, width, stack * channels)
    merged = cv2.merge([frames.reshape(-1, width, channels) for frames in stacks.swapaxes(0, 1)])
    return merged.reshape(batch, height, width, -1)


def joined(stacks: Stacks, more: np.ndarray) -> Stacks:
    if isinstance(stacks, torch.Tensor):
        return torch.cat([stacks, torch.from_numpy(more).to(stacks.device)])
    return np.concatenate([stacks, more])


def mixed_precision(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 where the hardware has it. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        # Where it is off, naming bfloat16 would still make autocast ask for it.
        return torch.autocast("cuda", torch.bfloat16 if native else None, enabled=native)
    native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class SmallEncoder(nn.Module):
    """Finds a few things in the picture, and encodes where each one is.

    The convolutions draw heat maps, and only their blurred positions reach the dense layer. So
    a sprite is recognised in places that training never showed, and near places stay similar.

    With `focus`, one map is embedded, and the dense layer is a fixed rotation.
    """

    merits: torch.Tensor | None

    def __init__(
        self, channels: int, size: int, outputs: int, tuned: HeatMapSettings = HeatMapSettings()
    ) -> None:
        super().__init__()
        self.heat_maps = nn.Sequential(
            nn.Conv2d(channels, 32, 8, _STRIDE, padding=2),
            nn.ReLU(inplace=True),
            _convolution(32, 32),
            nn.Conv2d(32, tuned.maps, 1, bias=False),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._size, self._tuned = size, tuned
        # Without the normalisation, one constant vector would satisfy every term that attracts.
        self.dense = nn.Sequential(
            nn.Linear(tuned.maps * tuned.places_a_side**2, outputs, bias=False),
            nn.BatchNorm1d(outputs, affine=False),
        )
        self.register_buffer("merits", None)
        self._frozen: tuple[torch.Tensor, CompiledConvolutions] | None = None  # and its weights

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_frozen": None}

    @property
    def is_focused(self) -> bool:
        return self.merits is not None

    def set_focus(self, is_on: bool) -> None:
        if is_on and not self.is_focused:
            self.rotation.copy_(nn.init.orthogonal_(torch.empty(self.rotation.shape)))
            self.merits = self.rotation.new_zeros(self._tuned.maps)
        elif not is_on:
            self.merits = None
        self.dense.requires_grad_(not is_on)

    @property
    def rotation(self) -> torch.Tensor:
        """From one map's places to the outputs."""
        return self.dense.get_parameter("0.weight").data[:, : self._tuned.places_a_side**2]

    @property
    def chosen(self) -> int:
        assert self.merits is not None
        return int(self.merits.argmax())

    def each(
        self, stacks: Stacks, changed: Stacks, shifts: np.ndarray, pairs: int
    ) -> tuple[torch.Tensor, torch.Tensor, dict[str, torch.Tensor]]:
        """For training: every map's places and outputs, as (batch, maps, size), and focus's losses.

        `changed` is `stacks` augmented. The first `pairs` frames are next to the second `pairs`.
        A map that is sure has length 1, and any other less, so the losses reward being sure.
        """
        assert self.merits is not None
        tuned, device, margin = (
            self._tuned.focus,
            self.merits.device,
            (stacks.shape[2] - self._size) // 2,
        )
        with mixed_precision(device):
            logits = self._tuned.sharpness * self.heat_maps(to_pictures(changed, device)).float()
        log_heat = logits.flatten(2).log_softmax(-1).reshape(logits.shape)
        places = self._places(log_heat.clamp(min=-30).exp(), shifts) / self._point_length
        middle = slice(margin, margin + self._size)
        seen = to_pictures(stacks[:, -1:, middle, middle], device)
        common = focus.commonness(seen, logits.shape[-1], tuned)
        if self.training:
            merits = focus.merits(places[:pairs], places[pairs : 2 * pairs], tuned)
            self.merits.lerp_(merits, 1 - tuned.memory)
        losses = {
            "scenery": tuned.scenery_weight * focus.scenery_loss(log_heat, common, tuned),
            "overlap": tuned.overlap_weight * focus.overlap(places),
        }
        gain = max(1, places.shape[2] / len(self.rotation)) ** 0.5
        return places, gain * places @ self.rotation.T, losses

    def points(self, outputs: np.ndarray, margin: float = 0) -> np.ndarray | None:
        """The x and y that focused outputs encode. Too few outputs would not tell."""
        side, rotation = self._tuned.places_a_side, self.rotation.cpu().numpy()
        if not self.is_focused or 2 * len(rotation) < side**2:
            return None
        places = (outputs @ rotation).reshape(-1, side, side)
        peaks = np.maximum(places - 0.3 * places.max((1, 2), keepdims=True), 0) + 1e-9
        sums = np.stack([peaks.sum(1), peaks.sum(2)], 1)
        return margin + (sums @ np.arange(side) / sums.sum(2) + 0.5) * self._size / side

    @property
    def _point_length(self) -> float:
        return self._tuned.blur * math.sqrt(math.pi / 2)

    def forward(self, pictures: torch.Tensor, shifts: np.ndarray | None = None) -> torch.Tensor:
        """`shifts` is how far each crop lay from the centre, as (down, right) in pixels. Undoing
        it lets the losses teach positions that are finer than a cell."""
        heat = self._heat(self.heat_maps(pictures).float())
        if not self.is_focused:
            return self.dense(self._places(heat, shifts).flatten(1))
        return self._focused(heat[:, self.chosen, None], shifts)

    def infer(self, stacks: np.ndarray) -> torch.Tensor:
        """`forward` once training is over. A CPU runs the chosen map compiled, in half the time."""
        device = self.rotation.device
        if not self.is_focused or device.type != "cpu":
            return self(to_pictures(stacks, device))
        logits = self._compiled()(_side_by_side(stacks), np.full(len(stacks), 1 / 255, np.float32))
        return self._focused(self._heat(torch.from_numpy(logits)[:, None]), None)

    def _compiled(self) -> CompiledConvolutions:
        first, _, (second, norm, _), last = cast(Any, self.heat_maps)
        chosen = last.weight[self.chosen, None]
        parts = (first.bias, norm.running_mean, chosen)  # any training changes these
        mark = torch.cat([part.detach().flatten() for part in parts])
        if self._frozen is None or not torch.equal(self._frozen[0], mark):
            layers = [first, nn.utils.fuse_conv_bn_eval(second, norm), copy.deepcopy(last)]
            layers[-1].weight = nn.Parameter(chosen.clone(), requires_grad=False)
            self._frozen = mark, CompiledConvolutions(layers, 0)
        return self._frozen[1]

    def _focused(self, heat: torch.Tensor, shifts: np.ndarray | None) -> torch.Tensor:
        places = self._places(focus.around_peaks(heat), shifts)
        return places[:, 0] @ self.rotation.T / self._point_length

    def _heat(self, logits: torch.Tensor) -> torch.Tensor:
        return (self._tuned.sharpness * logits).flatten(2).softmax(-1).reshape(logits.shape)

    def _places(self, heat: torch.Tensor, shifts: np.ndarray | None) -> torch.Tensor:
        tuned = self._tuned
        offsets = heat.new_zeros(1, 2) if shifts is None else heat.new_tensor(shifts)
        cells = (torch.arange(heat.shape[-1], device=heat.device) + 0.5) * _STRIDE
        places = (cells + offsets[..., None]) * tuned.places_a_side / self._size - 0.5
        distances = places[..., None] - torch.arange(tuned.places_a_side, device=heat.device)
        bumps = torch.exp(
            -((distances / tuned.blur) ** 2).clamp(max=12)
        )  # tiny floats are very slow
        down, across = bumps.chunk(2, dim=1)
        return (down.mT @ heat @ across).flatten(2)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolution(channels, channels), _convolution(channels, channels)[:-1]
        )

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return torch.relu(maps + self.body(maps))


class PaperEncoder(nn.Sequential):
    """Three pooled convolutions, three residual blocks and two dense layers (Aytar et al.)."""

    def __init__(self, channels: int, size: int, outputs: int) -> None:
        pooled = [  # pooling before the ReLU gives the same values, for less work
            nn.Sequential(_convolution(before, after)[:-1], nn.MaxPool2d(2), nn.ReLU(inplace=True))
            for before, after in ((channels, 32), (32, 64), (64, 64))
        ]
        super().__init__(
            *pooled,
            *(_Residual(64) for _ in range(3)),
            nn.Flatten(),
            nn.Linear(64 * (size // 8) ** 2, 1024),
            nn.ReLU(inplace=True),
            nn.Linear(1024, outputs),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: torch.Tensor, shifts: np.ndarray | None = None) -> torch.Tensor:
        """`shifts` is not used: this encoder has to learn to ignore them."""
        return super().forward(pictures)

    def infer(self, stacks: np.ndarray) -> torch.Tensor:
        """A CPU convolves a few frames at a time, so that their maps stay in its cache."""
        device, layers = next(self.parameters()).device, list(self)
        convolutions, dense = nn.Sequential(*layers[:-3]), nn.Sequential(*layers[-3:])
        count = _PIXELS_IN_CACHE // math.prod(stacks.shape[2:4]) if device.type == "cpu" else 0
        parts = np.array_split(stacks, -(-len(stacks) // count) if count else 1)
        maps = torch.cat([convolutions(to_pictures(part, device)) for part in parts])
        with torch.autocast(device.type, enabled=False):  # casting its weights would cost more
            return dense(maps.float())


ENCODERS = {"small": SmallEncoder, "paper": PaperEncoder}
