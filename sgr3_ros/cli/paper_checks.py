"""What `sgr3 eval paper` needs, checked in seconds: nothing here loads torch or a model."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from sgr3_ros.cli.findings import Finding
from sgr3_ros.core.cluster import check_cluster
from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.evaluation.ablation import graph_file
from sgr3_ros.evaluation.paper_data import PaperData
from sgr3_ros.evaluation.variants import VARIANTS
from sgr3_ros.graph.names import counted
from sgr3_ros.perception.vlm import serving
from sgr3_ros.perception.vlm.client import VlmClient
from sgr3_ros.retrieval.build.scan_source import missing_files
from sgr3_ros.retrieval.search import RESIDENT_BYTES
from sgr3_ros.sources.opening import open_quietly
from sgr3_ros.sources.report import some

_SAMPLED_SCANS = 12
_VECTOR_BYTES = 768 * 2
_INDEX_SHARE = 0.25
"""What the index and the edges add to a knowledge base's vectors, at most."""
_KEY_FRAME_BYTES = 200_000
"""A picture of 3RScan at JPEG quality 95, and its rows in the map."""
_KEPT_SHARE = 0.25
"""Of the frames, by the filter: a guess, on the safe side."""
_WINDOW_S = {True: 2.73, False: 6.18}
"""The paper's, with the filter and without."""


def data(found: PaperData, first: int | None) -> Iterator[Finding]:
    truths = found.truths[:first]
    lacking = {
        "training": {scene.id: scene.missing for scene in found.training.scenes},
        "validation": {t.graph.scan: tuple(missing_files(t.folder or Path())) for t in truths},
    }
    for split, scans in lacking.items():
        if not (faults := [f"{scan} ({'; '.join(why)})" for scan, why in scans.items() if why]):
            yield Finding(
                "ok", f"{counted(len(scans), f'{split} scan')}, by the graphs in {found.graphs}."
            )
            continue
        # Fewer scans make a smaller experiment, which the tables then state.
        told = f"{len(faults):,} of {len(scans):,} {split} scans lack files: {some(faults)}."
        yield Finding("FAIL" if len(faults) == len(scans) else "note", told)


def rows(others: Mapping[str, Path], found: PaperData, first: int | None) -> Iterator[Finding]:
    for name, folder in others.items():
        for scan in _validation_folders(found, first):
            graph_file(folder, scan.name)
        yield Finding("ok", f"{name} has a graph for each scan.")


def extras(settings: Settings, cluster: str) -> Iterator[Finding]:
    if settings.keyframes.encoder == "colqwen" and not find_spec("colpali_engine"):
        yield Finding("FAIL", "ColQwen needs colpali-engine. Run ./sgr3 setup colqwen.")
    else:
        yield Finding("ok", "The profile's packages are installed.")
    if cluster:
        check_cluster(cluster)
        yield Finding("ok", f"Ray is installed, for the cluster {cluster}.")


def cards(settings: Settings) -> Iterator[Finding]:
    """Only a note, since the server and a cluster's workers may have cards of their own."""
    if settings.generator != "vlm" and settings.keyframes.encoder != "colqwen":
        yield Finding("ok", "This profile needs none.")
        return
    try:
        here = serving.cards()
        serving.check_cards(here)
        gib, reserve_gib = min(card.gib for card in here), serving.encoders_gib(settings)
        chosen = serving.fewest_cards(settings.vlm.model, gib, len(here), reserve_gib)
    except InputError as error:
        yield Finding("note", str(error))
        return
    fits = f"{chosen.model} fits with --gpus {chosen.gpus}"
    yield Finding("ok", f"{len(here)} × {gib:g} GiB, driver {here[0].driver}: {fits}.")


def server(settings: Settings, profile: str) -> Iterator[Finding]:
    if settings.generator != "vlm":
        yield Finding("ok", "This profile needs none.")
        return
    try:
        served = VlmClient(settings.vlm).served(retries=0)
    except Sgr3Error as error:
        yield Finding("FAIL", str(error).replace("sgr3 serve", f"sgr3 serve --profile {profile}"))
        return
    yield Finding("ok", f"{settings.vlm.url} serves {served.model}. `sgr3 doctor` tries it out.")


def cost(
    found: PaperData, first: int | None, variants: Sequence[str], settings: Settings, out: Path
) -> Iterator[Finding]:
    try:
        training = [found.scans / scene.id for scene in found.training.scenes if not scene.missing]
        frames = _frames(_validation_folders(found, first))
    except InputError:
        yield Finding("note", "Not estimated without the data.")
        return
    rows, columns = map(int, settings.retrieval.grid.split("x"))
    vector_bytes = _frames(training) / found.every * (rows * columns + 1) * _VECTOR_BYTES
    varied = (load_settings(overrides=settings.flat() | VARIANTS[v].overrides) for v in variants)
    filters = [own.keyframes.threshold < 1 for own in varied]
    map_bytes = frames * _KEY_FRAME_BYTES * sum(_KEPT_SHARE if on else 1 for on in filters)
    kb_bytes, kb = vector_bytes * (1 + _INDEX_SHARE), Path(settings.retrieval.kb)
    needs = f"About {kb_bytes / 1e9:.1f} GB for {kb}, and {map_bytes / 1e9:.1f} GB for the maps"
    free = [shutil.disk_usage(_existing(folder)).free for folder in (kb, out)]
    is_one_disk = _existing(kb).stat().st_dev == _existing(out).stat().st_dev
    fits = kb_bytes <= free[0] and map_bytes + kb_bytes * is_one_disk <= free[1]
    # What an earlier run has written takes room that is counted again.
    told = f"{needs}; {min(free) / 1e9:,.0f} GB are free."
    yield Finding("ok" if fits else "note" if out.exists() else "FAIL", told)
    if settings.generator == "vlm":
        windows = frames / (settings.windows.stride or settings.windows.size)
        hours = windows * sum(_WINDOW_S[on] for on in filters) / 3600
        pace = f"at the paper's pace on four H100s, {hours:,.1f} hours"
        yield Finding("ok", f"Up to {windows:,.0f} windows for each variant: {pace} in all.")
    if settings.retrieval.exact and 2 * vector_bytes > RESIDENT_BYTES:
        yield Finding(
            "note",
            f"Without faiss-gpu, exact search reads {vector_bytes / 1e9:.0f} GB for each window. "
            "--set retrieval.exact=false uses the index, which is far quicker.",
        )


def _validation_folders(found: PaperData, first: int | None) -> list[Path]:
    return [t.folder for t in found.truths[:first] if t.folder and t.folder.is_dir()]


def _frames(folders: Sequence[Path]) -> float:
    """In all these scans, judged by a few."""
    lengths = []
    for folder in folders[:: len(folders) // _SAMPLED_SCANS + 1]:
        with suppress(InputError):
            lengths.append(open_quietly(folder, Settings(), rgb_only=True).length or 0)
    return fmean(lengths or [0]) * len(folders)


def _existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())
