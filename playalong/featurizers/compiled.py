"""A frozen stack of convolutions on ONNX Runtime, which has a sixth of torch's overhead."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

_OPSET, _IR_VERSION = 17, 9
_BATCH = 16  # small batches stay in the processor's cache


def _graph(convolutions: Sequence[nn.Conv2d], offset: float, channels: int) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes = [
        helper.make_node("Transpose", ["frames"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Cast", ["planes"], ["levels"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["levels", "scales"], ["in0"]),
    ]
    constants = []
    for n, layer in enumerate(convolutions):
        weight = layer.weight.detach().cpu().numpy()
        bias = (
            np.zeros(len(weight), np.float32)
            if layer.bias is None
            else layer.bias.numpy(force=True)
        )
        if n == 0 and channels == 1:
            weight = weight.sum(axis=1, keepdims=True)
        is_last = layer is convolutions[-1]
        constants.append(numpy_helper.from_array(weight, f"weight{n}"))
        constants.append(numpy_helper.from_array(bias + offset * is_last, f"bias{n}"))
        shape: dict[str, Any] = {"pads": 2 * layer.padding, "strides": layer.stride}
        inputs, output = [f"in{n}", f"weight{n}", f"bias{n}"], "scores" if is_last else f"sum{n}"
        nodes.append(helper.make_node("Conv", inputs, [output], **shape))
        if not is_last:
            nodes.append(helper.make_node("Relu", [output], [f"in{n + 1}"]))
    declare = helper.make_tensor_value_info
    given = [
        declare("frames", TensorProto.UINT8, ["batch", "height", "width", channels]),
        declare("scales", TensorProto.FLOAT, ["batch", 1, 1, 1]),
    ]
    scores = declare("scores", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "detector", given, [scores], constants)
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION
    ).SerializeToString()


def _session(graph: bytes) -> Any:
    # It would otherwise report its use to its makers.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more would fight the emulator's, and not survive a fork
    options.enable_mem_pattern = False  # the batch is a different size each time
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class CompiledConvolutions:
    """`convolutions`, with a ReLU between each two and `offset` added to the one output."""

    def __init__(self, convolutions: Sequence[nn.Conv2d], offset: float) -> None:
        self._sessions = {
            channels: _session(_graph(convolutions, offset, channels))
            for channels in {1, convolutions[0].in_channels}
        }

    def __call__(self, frames: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """Score maps for uint8 frames (batch, height, width, channels), each times its scale.

        A frame of one channel stands for one whose channels are all alike.
        """
        if len(frames) > _BATCH:
            parts = (slice(at, at + _BATCH) for at in range(0, len(frames), _BATCH))
            return np.concatenate([self(frames[part], scales[part]) for part in parts])
        given = {"frames": frames, "scales": scales.reshape(-1, 1, 1, 1)}
        return self._sessions[frames.shape[3]].run(["scores"], given)[0][:, 0]
