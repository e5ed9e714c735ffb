"""Turns a float32 ONNX graph into int8 without a data set.

The few statistics that are needed come from synthetic pictures, so it works offline and is tuned
to no room.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sgr3_ros.core.frame import Floats
from sgr3_ros.models.onnx_runner import open_session

Feed = dict[str, Floats]
"""A graph's inputs, by name."""

_MIN_WIDTH = 64
_MAX_ERROR = 0.05
"""A product stays in float32 if int8 would change a typical token's result by more."""
_SMOOTHING = 0.5
_BACKBONE = 12
"""A transformer has fewer convolutions, which cost it little."""


def quantise(path: Path, samples: Sequence[Feed], threads: int) -> None:
    """Replace the graph at `path`."""
    _quantise_convolutions(path, samples)
    model = onnx.load(path)
    _quantise_products(model, samples, threads)
    onnx.save(model, path)


def _quantise_convolutions(path: Path, samples: Sequence[Feed]) -> None:
    """A convolutional backbone gets fixed ranges, so that it stays in int8 from end to end."""
    nodes = list(onnx.load(path).graph.node)
    convolutions = [node for node in nodes if node.op_type == "Conv"]
    if len(convolutions) < _BACKBONE:
        return
    from onnxruntime import quantization

    chosen = []
    tensors: set[str] = set()
    for node in nodes[: nodes.index(convolutions[-1])]:
        follows = node.op_type in ("Relu", "Add", "MaxPool") and set(node.input) <= tensors
        if node.op_type == "Conv" or follows:
            chosen.append(node.name)
            tensors.update(node.output)
    feeds = iter(samples)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feed | None:
            return next(feeds, None)

    quantization.quantize_static(
        path,
        path,
        Reader(),
        op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
        nodes_to_quantize=chosen,
        per_channel=True,
        reduce_range=True,  # without VNNI, 8-bit weights overflow
        activation_type=quantization.QuantType.QUInt8,
    )


def _quantise_products(model: Any, samples: Sequence[Feed], threads: int) -> None:
    """Products with a weight matrix take their activations' range from each input."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    products = defaultdict(list)
    for node in graph.node:
        shape = (
            stored[node.input[1]].dims
            if node.op_type == "MatMul" and node.input[1] in stored
            else ()
        )
        if len(shape) == 2 and min(shape) >= _MIN_WIDTH:
            products[node.input[0]].append(node)
    activations, held_out = _observe(model, list(products), samples[:2], threads)
    before: dict[str, list[Any]] = {}

    def constant(array: Any) -> str:
        graph.initializer.append(numpy_helper.from_array(array, f"int8_{len(graph.initializer)}"))
        return str(graph.initializer[-1].name)

    for name, nodes in products.items():
        x = activations.pop(name)
        weights = [numpy_helper.to_array(stored[node.input[1]]) for node in nodes]
        centre, spread = _balance(x, np.hstack(weights))
        if _error(held_out.pop(name), centre, spread, weights[0]) > _MAX_ERROR:
            continue
        before[nodes[0].output[0]] = [
            helper.make_node("Sub", [name, constant(centre)], [f"{name}_centred"]),
            helper.make_node("Mul", [f"{name}_centred", constant(1 / spread)], [f"{name}_even"]),
        ]
        for node, weight in zip(nodes, weights, strict=True):
            whole, steps = _rounded(weight * spread[:, None])
            node.op_type, node.domain = "DynamicQuantizeMatMul", "com.microsoft"
            node.input[:] = [
                f"{name}_even",
                constant(whole),
                constant(steps),
                "",
                constant(centre @ weight),
            ]
    ordered = [new for node in graph.node for new in (*before.get(node.output[0], ()), node)]
    used = {name for node in ordered for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(ordered, graph.name, graph.input, graph.output, kept))
    if all(entry.domain != "com.microsoft" for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _observe(
    model: Any, names: list[str], samples: Sequence[Feed], threads: int
) -> list[dict[str, Floats]]:
    """The values of inner tensors for each sample, as (tokens, channels)."""
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(model.SerializeToString(), threads)
    del model.graph.output[len(model.graph.output) - len(names) :]
    runs = (zip(names, session.run(names, s), strict=False) for s in samples)
    return [{name: x.reshape(-1, x.shape[-1]) for name, x in run} for run in runs]


def _balance(x: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """A few channels dwarf the rest. Move their offset and size into the weights (SmoothQuant)."""
    centre = x.mean(0)
    reach = np.abs(x - centre).max(0)
    reach = np.maximum(reach, reach.mean()) + 1e-6
    rows = np.abs(weight).max(1)
    return centre, reach**_SMOOTHING / (np.maximum(rows, np.median(rows)) + 1e-6) ** (
        1 - _SMOOTHING
    )


def _rounded(weight: Floats) -> tuple[Any, Floats]:
    """AVX2 adds neighbouring products in 16 bits, so two neighbours must share the range."""
    pairs = np.pad(weight, ((0, len(weight) % 2), (0, 0))).reshape(-1, 2, weight.shape[1])
    reach = np.maximum(np.abs(pairs.sum(1)).max(0), np.abs(weight).max(0))
    steps = np.maximum(reach, 1e-12) / 127
    return np.round(weight / steps).astype(np.int8), steps


def _error(x: Floats, centre: Floats, spread: Floats, weight: Floats) -> float:
    even = (x - centre) / spread
    step = max(float(np.ptp(even)), 1e-12) / 255
    whole, steps = _rounded(weight * spread[:, None])
    exact = (x[::8] - centre) @ weight
    rough = np.round(even[::8] / step) * step @ (whole * steps)
    return float(
        np.median(np.linalg.norm(rough - exact, axis=1) / (np.linalg.norm(exact, axis=1) + 1e-9))
    )
