"""What only the real weights can show. It starts the Qwen3-VL that fits, with `sgr3 serve`.

SGR3_TEST_VLM_URL names a server that is running already.
"""

import contextlib
import os
from types import SimpleNamespace

import pytest
from support import real_vllm
from support.vlm_cases import settings_for

from sgr3_ros.core.ontology import SUPPORTS, kind_of
from sgr3_ros.core.settings import load_settings
from sgr3_ros.demo import TOUR
from sgr3_ros.keyframes.encoders import load_encoder
from sgr3_ros.mapping.store.database import read_records
from sgr3_ros.perception.vlm.trial import try_server
from sgr3_ros.runtime.offline import Pipeline
from sgr3_ros.sources import open_recording

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(7200)]


@pytest.fixture
def frames():
    return list(open_recording(TOUR, load_settings(), rgb_only=True))


@pytest.fixture
def server(tmp_path):
    url = os.getenv("SGR3_TEST_VLM_URL")
    given = contextlib.nullcontext(SimpleNamespace(url=url))
    with given if url else real_vllm.serve(tmp_path / "vllm.log", patience_s=6000) as server:
        yield server


@pytest.mark.parametrize("profile", ["qwen", "paper"])
def test_colqwen_tells_a_near_view_from_a_far_one(profile, frames):
    import torch

    encoder = load_encoder(load_settings(profile))
    first, near, far = encoder.encode([frames[i].image for i in (0, 1, len(frames) // 3)])
    store = encoder.new_store()
    store.put(0, near)
    store.put(1, far)
    like_near, like_far = store.similarities(first, [0, 1])
    del encoder, store
    torch.cuda.empty_cache()
    assert like_near > like_far + 0.05


def test_the_qwen_profile_maps_the_demos_tour(server, frames, tmp_path):
    settings = settings_for(server, "qwen", record=True)
    assert not [text for will_do, text in try_server(settings) if not will_do]
    with Pipeline(settings, tmp_path / "map") as pipeline:
        for frame in frames:
            pipeline.add(frame)
    graph = pipeline.graph
    assert 3 <= pipeline.filter.counts["kept"] < 0.9 * len(frames), "run `sgr3 calibrate`"
    assert not pipeline.mapper.set_aside
    assert {"floor", "table"} <= {kind_of(thing.label) for thing in graph.objects.values()}
    assert sum(relation.predicate in SUPPORTS for relation in graph.relations.values()) >= 3
    calls = [call for _, record in read_records(tmp_path / "map") for call in record["calls"]]
    complete = [call["reply"] for call in calls if call["complete"]]
    assert len(complete) >= 0.8 * len(calls)
    for reply in complete:
        real_vllm.assert_schema_valid(reply, settings)
