"""Teaching, corrections and the second look, with the real weights on real pictures."""

import fcntl
import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import benchmarks
from benchmarks.photos import window_of
from sgr3_ros.cli.main import main
from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.examples import Example, ExampleFile, Specimen
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.graph_json import write_graph
from sgr3_ros.graph.model import SceneGraph, SceneKeyFrame, SceneObject, Sighting
from sgr3_ros.models.crops import CropEncoder, crop
from sgr3_ros.models.siglip import Siglip
from sgr3_ros.perception.examples import recalled_supports
from sgr3_ros.perception.features import Features
from sgr3_ros.perception.naming import Namer
from sgr3_ros.retrieval import RetrievalStage

pytestmark = pytest.mark.slow
THINGS = json.loads((Path(benchmarks.__path__[0]) / "taught_things.json").read_text())["things"]


@pytest.fixture(scope="module")
def views(data):
    def read(thing, use):
        boxes = THINGS[thing][use].items()
        return [(cv2.imread(str(data / name))[..., ::-1], tuple(box)) for name, box in boxes]

    return read


@pytest.fixture(scope="module")
def pictures(views, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    for number, view in enumerate(views("foam die", "teach")):
        cv2.imwrite(str(folder / f"{number}.png"), crop(*view)[..., ::-1])
    return sorted(map(str, folder.iterdir()))


@pytest.fixture(scope="module")
def kb(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught") / "kb"
    assert main(["teach", "Zorblax #2", *pictures, "--kb", str(folder)]) == 0
    return folder


def with_base(folder, **more):
    return Settings(retrieval={"kb": str(folder)}, **more)


def test_a_taught_thing_is_found_for_any_generator_and_only_where_it_is(kb, views):
    settings = with_base(kb, vlm={"url": "http://127.0.0.1:1/v1"})
    models = Siglip(settings.retrieval.model, "auto", settings.runtime), Features(settings)
    namer, (image, box) = Namer(settings), views("foam die", "find")[1]
    window = window_of(image, *models)
    (found,) = namer.add_taught(window, Observation()).objects
    assert found.label == "zorblax #2"
    assert overlap(np.array([found.boxes[0]]), np.array([box])) > 0.5
    outlined = ObservedObject(label="box", boxes={0: box}, description="yellow box")
    (found,) = namer.add_taught(window, Observation(objects=(outlined,))).objects
    assert (found.description, found.boxes[0]) == ("yellow zorblax #2", box)
    elsewhere = window_of(views("lunch box", "find")[0][0], *models)
    assert not namer.add_taught(elsewhere, Observation()).objects
    assert RetrievalStage(settings).process(window).references.edges == ()


def test_taught_things_are_listed_and_forgotten_also_by_a_running_namer(
    pictures, views, tmp_path, capsys
):
    def teach(*arguments):
        return main(["teach", *arguments, "--kb", str(tmp_path)]), "".join(capsys.readouterr())

    namer, seen = Namer(with_base(tmp_path, generation={"second_look": False})), (("box", 1.0),)
    teach("die", *pictures[:2])
    teach("die", *pictures[1:])
    assert teach("--list") == (0, "die: 3 pictures\n")
    assert namer.name(views("foam die", "find")[:1], seen).ranking[0][0] == "die"
    assert "Did you mean 'die'" in teach("--forget", "dice")[1]
    assert teach("--forget", "Die")[0] == 0
    assert "Nothing was taught" in teach("--list")[1]
    assert namer.name(views("foam die", "find")[:1], seen).ranking == seen


def test_bad_input_is_named_and_leaves_the_base_as_it_was(kb, pictures, tmp_path, capsys):
    def refused(*arguments, base=kb):
        assert main(["teach", *map(str, arguments), "--kb", str(base)]) == 2
        return " ".join(capsys.readouterr().err.split())

    before = {file: file.read_bytes() for file in kb.rglob("*") if file.is_file()}
    (tmp_path / "text.jpg").write_text("no picture")
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((50, 50, 3), np.uint8))
    for name in ("text.jpg", "blank.png", "absent.jpg"):
        assert name in refused("die", pictures[0], tmp_path / name)
    assert "label is empty" in refused(" ", *pictures, base=tmp_path / "new")
    assert "label first" in refused(*pictures)
    assert "pictures" in refused("die")
    with (kb / ".write.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "in use" in refused("die", *pictures)
        assert "in use" in refused("--forget", "zorblax #2")
    assert before == {file: file.read_bytes() for file in kb.rglob("*") if file.is_file()}
    assert not (tmp_path / "new").exists()


def test_a_correction_names_the_same_thing_in_the_next_map_and_no_other(views, tmp_path):
    seen = views("quadcopter", "teach")
    for number, (image, _) in enumerate(seen):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), image[..., ::-1])
    sightings = tuple(Sighting(keyframe=n, box=box) for n, (_, box) in enumerate(seen))
    named = SceneObject(id=1, label="hornet", sightings=sightings, attributes={"corrected": "true"})
    keyframes = {n: SceneKeyFrame(id=n, image=f"{n}.jpg") for n in range(len(seen))}
    write_graph(SceneGraph(objects={1: named}, keyframes=keyframes), tmp_path / "graph.json")
    assert main(["kb", "add", str(tmp_path), "--kb", str(tmp_path / "kb")]) == 0
    namer = Namer(with_base(tmp_path / "kb"))
    assert namer.name(views("quadcopter", "find"), (("scissors", 1.0),)).ranking[0][0] == "hornet"
    assert namer.name(views("journal", "find"), (("book", 1.0),)).ranking[0][0] == "book"


def test_a_data_sets_examples_give_their_word_to_a_thing_of_their_kind(views, tmp_path):
    encoder = CropEncoder(Settings(), "auto")
    example = Example("mug", "annotated", "standing on", "shelf")
    examples = encoder.examples([Specimen(example, crop(*views("flowered mug", "teach")[0]))])
    ExampleFile(tmp_path).write("scene", encoder.name, examples, keep=False)
    namer, seen = Namer(with_base(tmp_path)), views("flowered mug", "find")[:1]
    assert namer.name(seen, (("cup", 1.0),)).ranking[0][0] == "mug"
    assert namer.name(views("lunch box", "find"), (("box", 1.0),)).ranking[0][0] == "box"
    (grid,), boxes = Features(Settings())._encode([seen[0][0]]), np.float32([seen[0][1]] * 2)
    recalled = recalled_supports(examples, grid, boxes, ["cup", "book"])
    assert recalled == {0: [("mug", "standing on", "shelf")], 1: []}


def test_the_second_look_mends_a_wrong_name_and_keeps_a_right_one(views):
    namer = Namer(Settings())
    assert (
        namer.name(views("globe", "find"), (("vase", 0.6), ("ball", 0.1)), 0.35, "table").ranking[
            0
        ][0]
        == "globe"
    )
    assert (
        namer.name(views("flowered mug", "find"), (("cup", 1.0),), 0.1, "table").ranking[0][0]
        == "cup"
    )


def test_a_plinth_on_a_worktop_is_too_high_to_be_a_table(data):
    image = cv2.imread(str(data / "kitchen/frame-000184.color.jpg"))[..., ::-1]
    seen = [(image, (0.1, 0.28, 0.25, 0.45))], (("box", 0.5), ("table", 0.4)), 0.55
    namer = Namer(Settings())
    assert namer.name(*seen).ranking[0][0] == "table"
    assert namer.name(*seen, is_aloft=True).ranking[0][0] == "box"
