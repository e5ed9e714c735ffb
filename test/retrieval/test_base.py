import json
import multiprocessing
import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from support.stages import references, scene_frames, scripted_settings, stage_on, write_base

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.retrieval import check_base
from sgr3_ros.retrieval.base import KnowledgeBaseWriter
from sgr3_ros.retrieval.manifest import Manifest, read_manifest
from sgr3_ros.retrieval.summary import summarise_base
from sgr3_ros.retrieval.teaching import taught

SETTINGS = scripted_settings()
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "base-format-1"


def scene_ids(folder):
    return sorted(scene.id for scene in read_manifest(folder).scenes)


def in_processes(target, *arguments):
    # Forked, for speed: these children use neither FAISS's threads nor torch's.
    processes = [
        multiprocessing.get_context("fork").Process(target=target, args=a) for a in arguments
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def test_a_base_of_format_1_opens():
    found = references(stage_on(FORMAT_1, reference_frames=1), 201)
    assert found.frames[0][:2] == ("s2", "f1")
    assert found.edges == (("cup", "on", "2.1"), ("chair 2", "standing on", "floor"))


def test_a_scene_added_again_replaces_its_copy_and_a_running_reader_follows(tmp_path):
    write_base(tmp_path, [1, 2])
    stage = stage_on(tmp_path)
    with KnowledgeBaseWriter(tmp_path, SETTINGS) as writer:
        writer.add_scene("s1", scene_frames(7))
        assert references(stage, 100).edges[0].object == "1.0"
        writer.finish()
    found = references(stage, 700)
    assert (found.frames[0][0], found.edges[0].object) == ("s1", "7.0")
    assert len(list((tmp_path / "scenes").iterdir())) == 4


def test_any_text_is_a_scene_id(tmp_path):
    folder, name = tmp_path / "é b", '../"é"\n' + "x" * 300
    with KnowledgeBaseWriter(folder, SETTINGS) as writer:
        writer.add_scene(name, scene_frames(1))
        assert writer.add_scene("empty", []) == 0
        writer.finish()
    assert scene_ids(folder) == [name]
    assert list(tmp_path.iterdir()) == [folder]


def killed_at_rename(folder, count):
    def replace(self, target, real=Path.replace):
        if not (left := next(countdown)):
            os.kill(os.getpid(), signal.SIGKILL)
        return left and real(self, target)

    countdown = iter(range(count, -1, -1))
    Path.replace = replace
    write_base(folder, [1, 2])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("renames", range(8))
def test_a_build_killed_at_any_write_resumes(tmp_path, renames):
    assert in_processes(killed_at_rename, (tmp_path, renames)) == [-signal.SIGKILL]
    with KnowledgeBaseWriter(tmp_path, SETTINGS) as writer:
        missing = [scene for scene in (1, 2) if not writer.has_scene(f"s{scene}")]
    assert len(missing) == 2 - max(0, renames - 1) // 3
    write_base(tmp_path, missing)
    assert [references(stage_on(tmp_path), seed).frames[0][0] for seed in (100, 200)] == [
        "s1",
        "s2",
    ]
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_shards_write_at_once(tmp_path):
    shards = [(tmp_path, range(shard, 24, 4)) for shard in range(4)]
    assert in_processes(write_base, *shards) == [0] * 4
    assert scene_ids(tmp_path) == sorted(f"s{scene}" for scene in range(24))
    check_base(scripted_settings(retrieval__kb=str(tmp_path)))


def test_an_unfinished_base_says_how_to_finish_it(tmp_path):
    KnowledgeBaseWriter(tmp_path, SETTINGS).add_scene("s1", scene_frames(1))
    assert "Pending  1" in summarise_base(tmp_path)
    with pytest.raises(InputError, match="resumes"):
        stage_on(tmp_path)


def test_a_failed_write_leaves_the_last_good_state(tmp_path):
    write_base(tmp_path, [1])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(Sgr3Error, match=r"Cannot write .*f16: File too large"):
            write_base(tmp_path, [1, 2], count=5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert references(stage_on(tmp_path), 100).frames[0][:2] == ("s1", "f0")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"encoder": "siglip"}, "made with support.stages"), ({"grid": "2x2"}, "retrieval.grid=4x4")],
)
def test_another_encoder_is_refused_by_reader_and_writer(tmp_path, change, message):
    write_base(tmp_path, [1])
    own = {f"retrieval__{key}": value for key, value in change.items()}
    settings = scripted_settings(retrieval__kb=str(tmp_path), **own)
    with pytest.raises(InputError, match=message):
        check_base(settings)
    with pytest.raises(InputError, match=message):
        KnowledgeBaseWriter(tmp_path, settings)


def test_a_local_copy_of_the_checkpoint_is_the_same_encoder(tmp_path):
    manifest = Manifest(encoder="google/siglip2-base", grid="4x4")
    for model, fits in (("/models/siglip2-base/", True), ("google/siglip2-large", False)):
        settings = scripted_settings(retrieval__encoder="siglip", retrieval__model=model)
        if fits:
            manifest.check_encoder(tmp_path, settings)
        else:
            with pytest.raises(InputError, match="siglip2-large"):
                manifest.check_encoder(tmp_path, settings)


def test_vectors_of_another_length_are_refused(tmp_path):
    write_base(tmp_path, [1])
    with pytest.raises(InputError, match="147 values"):
        KnowledgeBaseWriter(tmp_path, SETTINGS).add_vectors("x", np.ones((1, 17, 8)), [("f", [])])


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "base.json").write_text(json.dumps({"format": "sgr3-kb", "version": 2}))
    for open_it in (stage_on, summarise_base, lambda path: KnowledgeBaseWriter(path, SETTINGS)):
        with pytest.raises(InputError, match="format version 2"):
            open_it(tmp_path)


def test_other_folders_are_neither_read_nor_written(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="no knowledge base at"):
            stage_on(path)
        with pytest.raises(InputError, match="new or empty folder"):
            KnowledgeBaseWriter(path, SETTINGS)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("pattern", ["base.json", "scenes/*.f16", "scenes/*.json"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: b[:9] + b"\xff" + b[10:],
        lambda b: b"[]",
    ],
    ids=["emptied", "cut", "changed", "replaced"],
)
def test_damage_is_named(tmp_path, pattern, damage):
    folder = shutil.copytree(FORMAT_1, tmp_path / "base")
    for file in folder.glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match="damaged") as error:
        references(stage_on(folder), 100)
    assert str(folder) in str(error.value)


def test_building_again_mends_a_damaged_scene_or_drops_it(tmp_path, caplog):
    write_base(tmp_path, [1, 2])
    for file in tmp_path.glob("scenes/*.f16"):
        file.unlink()
    assert not KnowledgeBaseWriter(tmp_path, SETTINGS).has_scene("s1")
    write_base(tmp_path, [1])
    assert references(stage_on(tmp_path), 100).frames[0][0] == "s1"
    assert "'s2' is damaged" in caplog.text


def test_a_released_base_with_examples_opens_whole(tmp_path):
    folder = shutil.copytree(FORMAT_1.with_name("base-format-1-examples"), tmp_path / "kb")
    summary = summarise_base(folder)
    assert "19 corrected, 36 mapped, 3 taught" in summary and "13 frames" in summary
    assert taught(folder) == {"mr bear": 3}
