import shutil

import faiss
import pytest
from support.stages import references, stage_on, write_base

from sgr3_ros.core.errors import InputError
from sgr3_ros.retrieval import indexing, search
from sgr3_ros.retrieval.manifest import read_manifest

SEEDS = [100 * scene + scene for scene in range(8)]


@pytest.fixture(scope="module", autouse=True)
def small_limits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexing, "FLAT_VECTORS", 500)
        patch.setattr(indexing, "PART_VECTORS", 480)
        yield


@pytest.fixture(scope="module")
def indexed(tmp_path_factory, small_limits):
    folder = tmp_path_factory.mktemp("indexed")
    write_base(folder, range(8), count=10)
    return folder


@pytest.fixture
def copy(indexed, tmp_path):
    return shutil.copytree(indexed, tmp_path / "base")


def found(folder, **settings):
    stage = stage_on(folder, **settings)
    frames = [frame for seed in SEEDS for frame in references(stage, seed).frames]
    return [(scene, name, pytest.approx(score, abs=1e-4)) for scene, name, score in frames]


@pytest.mark.slow
@pytest.mark.parametrize("fraction", [1, 0.5, 0.1])
def test_the_index_agrees_with_exact_search(indexed, fraction):
    assert len(read_manifest(indexed).parts) == 3
    assert found(indexed, fraction=fraction) == found(indexed, fraction=fraction, exact=True)


def test_all_that_faiss_copies_is_read_ahead_and_the_long_codes_are_not(indexed, monkeypatch):
    starts, step, manifest = [], 64, read_manifest(indexed)
    monkeypatch.setattr(indexing, "_READ_AHEAD", step)
    monkeypatch.setattr(indexing.os, "posix_fadvise", lambda _, start, *rest: starts.append(start))
    part = manifest.parts[0]
    vectors = len(part.scenes) * 10 * manifest.cells
    indexing.open_part(indexed, part, vectors, manifest.scenes[0].dimensions)

    file = indexing.part_file(indexed, part)
    index = faiss.read_index(str(file))
    codes = faiss.downcast_index(faiss.downcast_index(index.index).refine_index).codes
    first_code = file.read_bytes().index(faiss.vector_to_array(codes).tobytes())
    assert first_code <= len(starts) * step <= first_code + 2 * step


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"rerank": 0}, {"probes": 2}, {"neighbours": 2048}])
def test_the_best_frame_survives_other_settings(indexed, settings):
    best = [frame[:2] for frame in found(indexed, reference_frames=1, **settings)]
    assert best == [(f"s{scene}", f"f{scene}") for scene in range(8)]


def test_a_base_too_large_for_memory_is_still_searched_exactly(indexed, monkeypatch, caplog):
    resident = found(indexed, exact=True)
    monkeypatch.setattr(search, "RESIDENT_BYTES", 0)
    assert found(indexed, exact=True) == resident
    assert "slow" in caplog.text


def test_adding_a_scene_rebuilds_only_small_parts(copy):
    before = read_manifest(copy).parts
    write_base(copy, [20], count=1)
    write_base(copy, [21], count=1)
    after = read_manifest(copy).parts
    assert after[:3] == before
    assert len(after) == 4
    assert len(list(copy.glob("index/*"))) == 5
    assert references(stage_on(copy), 2100).frames[0][:2] == ("s21", "f0")


def test_a_replaced_scene_leaves_the_index(copy):
    write_base(copy, [7], count=2)
    assert found(copy) == found(copy, exact=True)
    assert ("s7", "f7") not in [frame[:2] for frame in found(copy)]


@pytest.mark.slow
def test_a_base_that_doubles_is_trained_again(copy):
    write_base(copy, range(8, 18), count=10)
    assert len(read_manifest(copy).quantiser.scenes) == 18


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: bytes(len(b))])
def test_a_damaged_index_is_named_and_mended(copy, damage):
    file = indexing.part_file(copy, read_manifest(copy).parts[0])
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=file.name):
        stage_on(copy)
    file.unlink()
    write_base(copy, [])
    assert found(copy) == found(copy, exact=True)


def test_a_gpu_that_faiss_cannot_use_leaves_the_search_on_the_cpu(indexed):
    assert found(indexed, exact=True, device="cuda:99") == found(indexed, exact=True)


@pytest.mark.gpu
@pytest.mark.parametrize("settings", [{}, {"neighbours": 2048}, {"vote": "image"}])
def test_the_gpu_agrees_with_the_cpu(indexed, settings, caplog):
    if not faiss.get_num_gpus():
        pytest.skip("needs faiss-gpu")
    on_gpu = found(indexed, exact=True, device="cuda", **settings)
    assert "CPU" not in caplog.text
    assert on_gpu == found(indexed, exact=True, **settings)
