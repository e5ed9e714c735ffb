"""What `sgr3 kb info` prints."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from sgr3_ros.core.examples import ExampleFile
from sgr3_ros.retrieval.retriever import read_whole_base

_LISTED_SCENES = 20


def summarise_base(folder: Path) -> str:
    manifest = read_whole_base(folder)
    scenes = sorted(manifest.scenes, key=lambda scene: scene.id)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    index_size = sum(part.size_bytes for part in manifest.parts)
    rows = {
        "Base": f"{folder}, format {manifest.version}, {size / 1e6:,.1f} MB",
        "Encoder": f"{manifest.encoder}, {manifest.grid} patches a frame",
        "Scenes": f"{len(scenes):,}",
        "Frames": f"{manifest.frames:,}",
        "Edges": f"{sum(scene.edges for scene in scenes):,}, counted in each frame that shows them",
        "Search": f"an index of {index_size / 1e6:,.1f} MB" if manifest.parts else "exact",
    }
    examples: Counter[str] = Counter()
    for (origin, _), count in ExampleFile(folder).counts().items():
        examples[origin] += count
    if examples:
        rows["Examples"] = ", ".join(f"{n:,} {origin}" for origin, n in sorted(examples.items()))
    if pending := len(list(folder.glob("pending/*.json"))):
        rows["Pending"] = f"{pending:,} scenes of a build that is running, or can be resumed"
    lines = [f"{name:<9}{text}" for name, text in rows.items()]
    lines += [f"  {scene.id}: {scene.frames:,} frames" for scene in scenes[:_LISTED_SCENES]]
    if len(scenes) > _LISTED_SCENES:
        lines.append(f"  and {len(scenes) - _LISTED_SCENES:,} more")
    return "\n".join(lines)
