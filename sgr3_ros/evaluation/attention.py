"""The paper's attention figure: where in its prompt a model looks while it writes a predicate."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.files import write_atomically
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.mapping.store.database import read_records
from sgr3_ros.perception.vlm.attention import Attention, predicate_attention

_MAX_ROWS = 30


def draw_attention(folder: Path, keyframe: int | None, model: str, device: str, file: Path) -> str:
    """Draw the window that holds `keyframe`, or else the first with references. Gives a summary."""
    if file.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot draw {file}. Give a name that ends in .png, .svg or .pdf.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {file}: there is no folder {file.parent}.")
    graph = read_graph(folder)
    keyframes, record = _window(folder, keyframe)
    files = [folder / graph.keyframes[n].image if n in graph.keyframes else None for n in keyframes]
    attention = predicate_attention(model, record, [_image(file) for file in files], device)
    title = f"{model}, last layer, key frames {', '.join(map(str, keyframes))}"
    _figure(attention, title).savefig(
        picture := io.BytesIO(), format=file.suffix[1:] or None, dpi=130
    )
    write_atomically(file, picture.getvalue())
    first, end = attention.reference_span
    return (
        f"The references are {(end - first) / len(attention.tokens):.1%} of the prompt's tokens, "
        f"and get {_shares(attention).mean():.1%} of the attention that "
        f"{len(attention.predicates)} predicates pay to the prompt. Wrote {file}."
    )


def _window(folder: Path, keyframe: int | None) -> tuple[tuple[int, ...], Mapping[str, Any]]:
    windows = list(read_records(folder))
    if not windows:
        raise InputError(
            f"{folder} has no recorded window. Map with the VLM and --set vlm.record=true."
        )
    if keyframe is None:
        return next((window for window in windows if window[1].get("references")), windows[0])
    for window in windows:
        if keyframe in window[0]:
            return window
    first, last = windows[0][0][0], windows[-1][0][-1]
    raise InputError(f"No recorded window has key frame {keyframe}. They hold {first} to {last}.")


def _image(file: Path | None) -> Image | None:
    from PIL import Image as pillow

    if file is None or not file.is_file():
        return None
    with pillow.open(file) as picture:
        return np.asarray(picture.convert("RGB"))


def _shares(attention: Attention) -> Floats:
    """For each predicate, the references' part of its attention onto the prompt."""
    inside = attention.weights[:, slice(*attention.reference_span)].sum(axis=1)
    return np.asarray(inside / attention.weights.sum(axis=1), np.float32)


def _figure(attention: Attention, title: str) -> Figure:
    weights = attention.weights[:_MAX_ROWS].clip(1e-6)
    figure = Figure(figsize=(12, 3.2 + 0.25 * len(weights)), layout="constrained")
    mean, rows = figure.subplots(2, sharex=True, height_ratios=(8, 2 + len(weights)))
    places = np.arange(weights.shape[1])
    mean.semilogy(places, attention.weights.mean(axis=0), linewidth=0.6, color="#1f5fa8")
    mean.fill_between(
        places, 0, 1, where=attention.is_image, transform=mean.get_xaxis_transform(),
        color="0.88", label="images",
    )  # fmt: skip
    first, end = attention.reference_span
    if end:
        mean.axvspan(first - 0.5, end - 0.5, color="#f2a541", alpha=0.4, label="reference edges")
        rows.axvspan(first - 0.5, end - 0.5, fill=False, edgecolor="#f2a541", linewidth=2)
    mean.set_title(title, parse_math=False)
    mean.set_ylabel("Mean attention")
    mean.legend(loc="upper center", ncols=2, frameon=False)
    heat = rows.imshow(weights, aspect="auto", norm=LogNorm(), interpolation="nearest")
    shares = _shares(attention)
    names = [f"{attention.predicates[n]} ({shares[n]:.1%})" for n in range(len(weights))]
    rows.set_yticks(range(len(weights)), names, parse_math=False)
    rows.set_xlabel("Prompt token. In brackets: the share of the attention on the references.")
    figure.colorbar(heat, ax=rows, pad=0.01)
    return figure
