import json
import shutil
import signal
import subprocess
import sys

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rendered import GRAPHS, ROOMS, SCAN
from support.stages import PixelEncoder, keyframe, picture, scripted_settings

from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Window
from sgr3_ros.retrieval import RetrievalStage
from sgr3_ros.retrieval.build.folder_source import read_table
from sgr3_ros.retrieval.build.scan_source import read_scans, subgraph
from sgr3_ros.retrieval.manifest import read_manifest
from sgr3_ros.sources import open_recording
from sgr3_ros.sources.datasets.scan_labels import MESH_NAME, Visible
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, Triplet

SCRIPTED = ["--set", "retrieval.encoder=support.stages:PixelEncoder", "--set", "retrieval.grid=4x4"]
TABLE = "image,subject,predicate,object\na.png,cup,standing on,table\nb.png,lamp,hanging on,wall\n"


@pytest.fixture
def build(tmp_path, capsys):
    def run(source, *options, status=0):
        arguments = ["kb", "build", source, "--kb", tmp_path / "kb", *SCRIPTED, *options]
        code = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err + printed.out

    return run


@pytest.fixture
def download(tmp_path):
    """Training rooms a, b and c, and the validation room v with its rescan v2."""
    root, scans = tmp_path / "data", ["a", "b", "c", "v", "v2"]
    for scan in scans:
        shutil.copytree(SCAN, root / "3RScan" / scan)
    (root / "3DSSG").mkdir()
    for name in ("objects.json", "relationships.json"):
        (entry,) = json.loads((GRAPHS / name).read_text())["scans"]
        entries = [{**entry, "scan": scan} for scan in scans]
        (root / "3DSSG" / name).write_text(json.dumps({"scans": entries}))
    rooms = [{"reference": scan, "type": "train"} for scan in "abc"]
    rooms.append({"reference": "v", "type": "validation", "scans": [{"reference": "v2"}]})
    (root / "3RScan/3RScan.json").write_text(json.dumps(rooms))
    return root


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed, name in enumerate(["a.png", "b.png"]):
        cv2.imwrite(str(folder / name), picture(seed)[..., ::-1])
    (folder / "annotations.csv").write_text(TABLE)
    return folder


def scenes(tmp_path):
    return sorted(scene.id for scene in read_manifest(tmp_path / "kb").scenes)


def retrieved(tmp_path, image):
    settings = scripted_settings(retrieval__kb=str(tmp_path / "kb"), retrieval__reference_frames=1)
    return RetrievalStage(settings).process(Window(keyframes=(keyframe(0, image),))).references


def test_a_frame_of_a_scan_retrieves_its_own_subgraph(build, tmp_path):
    assert "1 added (6 frames)" in build(ROOMS / "3RScan", "--graphs", GRAPHS, "--split", "train")
    references = retrieved(tmp_path, open_recording(SCAN, scripted_settings()).frame(2).image)
    assert references.frames[0][:2] == (SCAN.name, "frame-000002")
    assert {("cup", "standing on", "table"), ("chair", "standing on", "floor")} < {
        *references.edges
    }


def test_a_subgraph_needs_both_ends_in_view():
    triplets = tuple(Triplet(id_, "standing on", 1) for id_ in (2, 3, 4, 5))
    graph = ScanGraph("s", {1: "floor", 2: "bin", 3: "bed", 4: "speck", 5: "unseen"}, triplets)
    shares = {1: 0.4, 2: 0.01, 3: 0.2, 4: 0.0001}
    edges = subgraph(graph, {id_: Visible((0, 0, 1, 1), share) for id_, share in shares.items()})
    assert edges == [("bed", "standing on", "floor"), ("bin", "standing on", "floor")]


def test_validation_rooms_and_rescans_stay_out_even_if_the_split_names_them(
    build, download, tmp_path
):
    (tmp_path / "mine.txt").write_text("a\nv2\n")
    assert "rooms: 2 scans" in build(download, "--split", tmp_path / "mine.txt")
    assert scenes(tmp_path) == ["a"]
    (tmp_path / "mine.txt").write_text("v\n")
    assert "no training scan" in build(download, "--split", tmp_path / "mine.txt", status=2)


def test_a_validation_list_keeps_the_other_scans_of_its_rooms_out(build, download, tmp_path):
    rooms = [{"reference": "a", "type": "train", "scans": [{"reference": "b"}]}]
    (download / "3RScan/3RScan.json").write_text(json.dumps(rooms))
    (download / "3DSSG/validation_scans.txt").write_text("b\nv\nv2\n")
    build(download)
    assert scenes(tmp_path) == ["c"]


def test_without_rooms_or_a_split_rescans_cannot_be_told_so_it_refuses(build, download):
    (download / "3RScan/3RScan.json").unlink()
    assert "no 3RScan.json" in build(download, status=2)


def test_what_is_missing_is_listed_before_the_work(build, download, tmp_path):
    (download / "3RScan/a" / MESH_NAME).unlink()
    (download / "3RScan/a/sequence.zip").write_bytes(b"")
    shutil.rmtree(download / "3RScan/b")
    listed = f"a: sequence.zip is empty; {MESH_NAME} is missing\n  b: there is no folder"
    assert listed in build(download, "--check", status=2)
    assert not (tmp_path / "kb").exists()
    printed = build(download)
    assert printed.index(listed) < printed.index("Encoding on")
    assert scenes(tmp_path) == ["c"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sequence.zip", MESH_NAME])
def test_a_broken_scan_is_skipped_named_and_added_once_mended(build, download, tmp_path, name):
    file = download / "3RScan/b" / name
    file.write_bytes(file.read_bytes()[:200_000])
    assert f"b: {file} is cut short" in build(download)
    assert scenes(tmp_path) == ["a", "c"]
    shutil.copy(SCAN / name, file)
    assert "1 added (6 frames), 2 already there, 0 broken" in build(download)


def test_the_mesh_of_another_scan_is_named(build, download):
    graph = {"scan": "a", "objects": {"900": "bed", "901": "floor"}, "relationships": []}
    (graphs := download / "other.json").write_text(json.dumps({"scans": [graph]}))
    assert f"{MESH_NAME} lacks most objects" in build(download, "--graphs", graphs, status=2)


@pytest.mark.parametrize("name", ["3RScan/3RScan.json", "3DSSG/objects.json"])
def test_a_half_downloaded_index_is_named(build, download, name):
    (download / name).write_text((download / name).read_text()[:50])
    assert f"{download / name} is cut short" in build(download, status=2)


def test_shards_share_the_scans_and_one_base(build, download, tmp_path):
    assert "2 added (6 frames)" in build(download, "--shard", "1/2", "--every", "2")
    assert "1 added (3 frames), 0 already" in build(download, "--shard", "2/2", "--every", "2")
    assert scenes(tmp_path) == ["a", "b", "c"]
    assert "from 1 to N" in build(download, "--shard", "0/2", status=2)


@pytest.mark.slow
def test_it_resumes_after_a_kill(build, download, tmp_path):
    dying = f"""
import os, sys
sys.path[:0] = {sys.path}
import support.stages as stages
from sgr3_ros.cli.main import main
encode = stages.PixelEncoder.encode
stages.PixelEncoder.encode = lambda s, i: os.kill(os.getpid(), 9) if s.encoded else encode(s, i)
main(sys.argv[1:])
"""
    command = [sys.executable, "-c", dying, "kb", "build", download, "--kb", tmp_path / "kb"]
    assert subprocess.run([*command, *SCRIPTED], check=False).returncode == -signal.SIGKILL
    assert "2 added (12 frames), 1 already there" in build(download)
    assert scenes(tmp_path) == ["a", "b", "c"]


def test_an_encoder_that_fails_is_not_blamed_on_the_scans(build, download, monkeypatch):
    def fail(*_):
        raise InputError("no such model")

    monkeypatch.setattr(PixelEncoder, "encode", fail)
    printed = build(download, status=2)
    assert "no such model" in printed
    assert "Skipped" not in printed


def test_a_base_of_another_encoder_is_refused(build, photos):
    build(photos)
    assert "cannot be used" in build(photos, "--set", "retrieval.encoder=siglip", status=2)


def test_a_plain_folder_and_an_edit_to_its_table(build, photos, tmp_path):
    build(photos)
    assert retrieved(tmp_path, picture(1)).edges == (("lamp", "hanging on", "wall"),)
    assert "0 added" in build(photos)
    (photos / "annotations.csv").write_text(TABLE.replace("wall", "ceiling") + "c.png,a,left,b\n")
    assert "c.png is missing" in build(photos)
    assert retrieved(tmp_path, picture(1)).edges == (("lamp", "hanging on", "ceiling"),)
    assert len(scenes(tmp_path)) == 1


def test_folders_of_one_name_do_not_replace_each_other(build, photos, tmp_path):
    build(photos)
    build(shutil.copytree(photos, tmp_path / "more/photos"))
    assert len(scenes(tmp_path)) == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "My rooms;;;\n\n" + TABLE.replace(",", ";") + ";;;\n",
        TABLE.replace(",", "\t").replace("image", "Image").replace("standing on", "Standing_On"),
        TABLE.replace(",", " , ").replace("a.png", ".\\a.png"),
        'object,note,image,predicate,subject\ntable,"x, y",a.png,standing on,cup\n'
        "# the hall\nwall,,b.png,hanging on,lamp",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (table := tmp_path / "t.csv").write_bytes(text.encode())
    assert list(read_table(table)) == [
        ("", "a.png", ("cup", "standing on", "table")),
        ("", "b.png", ("lamp", "hanging on", "wall")),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,cup,standing on,table", "names the columns"),
        (TABLE + "c.png,cup,,table", "line 4: the predicate is missing"),
        (TABLE + "c.png,cup, white,standing on,table", "line 4 has more cells"),
        (TABLE + "../c.png,cup,standing on,table", "line 4: give the image's path inside"),
        (TABLE + 'c.png,"cup,standing on,table', "line 4: unexpected end"),
    ],
)
def test_a_wrong_table_names_the_line(build, photos, text, message):
    (photos / "annotations.csv").write_text(text)
    assert message in build(photos, status=2)


@given(st.text('ab.,;"/\\#\n\r\t \0', max_size=60))
def test_any_table_gives_whole_relations_or_a_message(tmp_path_factory, text):
    (table := tmp_path_factory.getbasetemp() / "any.csv").write_text(TABLE + text)
    try:
        rows = list(read_table(table))
    except InputError as error:
        assert str(table) in str(error)
    else:
        assert len(rows) >= 2
        assert all(image and all(edge) for _, image, edge in rows)


def test_a_scan_gives_one_example_of_each_thing_with_its_holder(download):
    scene = read_scans(download, None, None, 1).scenes[0]
    list(scene.frames())
    examples = [specimen.example for specimen in scene.specimens()]
    assert {example.origin for example in examples} == {"annotated"}
    assert "floor" in {e.holder for e in examples} - {e.label for e in examples}
    assert not scene.specimens()
