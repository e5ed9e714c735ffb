"""`sgr3 eval paper`, with scripted encoders and a scripted VLM."""

import json
import shutil
import subprocess
import sys

import pytest
from support import long_scan
from support.scripted_vlm import ScriptedVlm

from sgr3_ros.evaluation import ablation
from sgr3_ros.evaluation.variants import TABLES, VARIANTS

MAIN = ("--variant", "full")


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return long_scan.write_download(tmp_path)


@pytest.fixture
def server():
    with ScriptedVlm(long_scan.Oracle(), models=[long_scan.MODEL]) as server:
        yield server


@pytest.fixture
def options(scans, server, tmp_path):
    values = (*long_scan.SCRIPTED, f"vlm.url={server.url}")
    return ["paper", str(scans), f"--out={tmp_path}/out", *(f"--set={value}" for value in values)]


@pytest.fixture
def paper(sgr3_eval, options):
    return lambda *more: sgr3_eval(*options, *more)


def cells(text, title):
    lines = [line for line in text.splitlines() if line.startswith(f"| {title} ")]
    return [cell.strip() for cell in lines[0].split("|")[2:-1]]


@pytest.mark.slow
def test_a_vlm_that_knows_the_truth_scores_the_ceiling_in_every_row(paper, server, tmp_path):
    status, text, told = paper("--first", "1")
    assert status == 0, told
    result = json.loads((tmp_path / "out/figures.json").read_text())
    assert result["figures"].keys() == VARIANTS.keys()
    ceiling = {name for table in TABLES for name in table.columns} - {"seconds_per_window"}
    ceiling |= {"object_precision", "relation_precision"}
    for variant, figures in result["figures"].items():
        assert {name: figures[name] for name in ceiling} == dict.fromkeys(ceiling, 1), variant
    windows = [asked for asked in server.requests if "Known objects" in asked.text]
    assert windows[0].images[4:] == windows[1].images[:2]
    assert "cup standing on table" in windows[0].text
    assert not any(asked.body["temperature"] for asked in server.requests)
    assert cells(text, "SGR³")[::2] == ["1.000"] * 4
    assert cells(text, "SGR³")[1::2] == ["0.67", "0.78", "0.62", "0.125"]
    assert cells(text, "Only Qwen")[-2:] == ["1.000", "0.064"]
    assert cells(text, "MonoSSG")[-2:] == ["–", "0.131"]
    assert all(f"## Table {number}:" in text for number in ("I", "II", "III", "IV"))
    assert "## Copy ratio" in text and "judge: VLM" in text
    assert "10/10 maps" in told and " left" in told


@pytest.mark.slow
def test_a_trial_on_one_scan_is_resumed_and_other_systems_become_rows(paper, tmp_path, monkeypatch):
    assert "1 of 2 finished" in paper(*MAIN, "--first", "1")[1]
    status, text, told = paper(*MAIN)
    assert status == 0 and "2 of 2 finished" in text and "1/1 maps" in told
    monkeypatch.delattr(ablation, "Pipeline")
    theirs = shutil.copytree(tmp_path / "out/maps/full", tmp_path / "theirs")
    rows = ["--row", f"conceptgraphs={theirs}", "--row", f"Mine | new={theirs}"]
    text = paper(*MAIN, *rows)[1]
    assert cells(text, "ConceptGraphs")[-2:] == ["1.000", "0.084"]
    assert cells(text, "Mine")[-2:] == ["1.000", "–"]
    graph = json.loads((theirs / "x/graph.json").read_text())
    (theirs / "x/graph.json").write_text(json.dumps(graph | {"relations": []}))
    assert cells(paper(*MAIN, *rows)[1], "ConceptGraphs")[-2] == "0.500"
    shutil.rmtree(theirs / "y")
    status, _, told = paper(*MAIN, *rows)
    assert status == 1 and "neither y/graph.json nor y.json" in told


@pytest.mark.slow
def test_a_model_s_nonsense_counts_against_it_and_skips_no_scan(paper, server):
    oracle = server.script
    server.script = lambda asked: "Sorry." if "Known objects" in asked.text else oracle(asked)
    status, text, _ = paper(*MAIN, "--first", "1")
    assert status == 0 and "which count as empty: 15." in text
    assert cells(text, "SGR³")[0] == "0.000"


def test_the_check_names_all_that_is_lacking_and_writes_nothing(paper, scans, server, tmp_path):
    status, text, _ = paper("--check")
    assert status == 0 and "GB for the maps" in text and "2 training scans" in text
    shutil.rmtree(scans / "x")
    server.stop()
    status, text, _ = paper("--check", "--cluster", f"127.0.0.1:{server.port}")
    assert status == 1
    for lack in ("1 of 2 validation scans lack", "sgr3 serve --profile paper", "No Ray cluster"):
        assert lack in text
    shutil.rmtree(tmp_path / "3DSSG_subset")
    status, _, told = paper()
    assert status == 1 and "3DSSG_subset.zip" in told and "sgr3 serve" in told
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_check_does_not_load_torch(options):
    code = "import sys; from sgr3_ros.cli.main import main; main(); print('torch' in sys.modules)"
    command = [sys.executable, "-c", code, "eval", *options[:3], "--check"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[-1] == "False" and any("colqwen2.5" in line for line in lines)
