import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sgr3_ros.cli.main import main
from sgr3_ros.perception.vlm import serving

MANUAL = Path(__file__).parents[3] / "docs" / "vlm.md"


@pytest.fixture
def printed(capsys):
    def run(options):
        assert main(["serve", "--print", *options.split()]) == 0
        words = shlex.split(capsys.readouterr().out)
        words = words[words.index("serve") :]
        return dict(zip(words[::2], words[1::2], strict=True))

    return run


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_it_stays_on_loopback_and_leaves_room_for_the_encoders(printed):
    flags = printed("--card-gb 24")
    assert (flags["--host"], flags["--port"]) == ("127.0.0.1", "8000")
    assert 24 * (1 - float(flags["--gpu-memory-utilization"])) == pytest.approx(7, abs=0.2)
    assert json.loads(flags["--structured-outputs-config"])["disable_any_whitespace"]
    assert printed("--card-gb 24 --reserve-gb 0")["--gpu-memory-utilization"] == "0.92"


def test_the_manuals_sizes_are_the_ones_chosen(printed):
    rows = re.findall(r"\| `(--card-gb [^`]+)` \| `(\S+)` \|", MANUAL.read_text())
    assert len(rows) >= 5
    for options, model in rows:
        flags = printed(options)
        assert (flags["serve"], flags["--max-model-len"]) == (model, "-1")


def test_the_cards_are_measured(printed, tmp_path, monkeypatch):
    program(tmp_path / "nvidia-smi", "echo 81559, 580.65.06, 9.0; echo 24564, 580.65.06, 8.6")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert printed("")["serve"] == "Qwen/Qwen3-VL-32B-Instruct"
    assert printed("--gpus 2")["--tensor-parallel-size"] == "2"
    assert main(["serve", "--print", "--gpus", "3"]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--card-gb 24"),
        ("--card-gb 24", "no GPU here"),
        ("--card-gb 24 --gpus 3", "cannot be split over 3 cards. Give --gpus 2"),
        ("--card-gb 24 --gpus 8 --model Qwen/Qwen3-VL-4B-Instruct-FP8", "Give --gpus 4"),
        ("--card-gb 12", "--profile embedded"),
        ("--card-gb 24 --profile paper", "32B-Instruct does not fit"),
        ("--card-gb 24 --vllm nowhere", "not a program"),
    ],
)
def test_what_cannot_work_is_explained(options, message, capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["serve", *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("card", "message"), [("570.86.15, 8.6", "driver 580"), ("580.65.06, 7.0", "capability 7.5")]
)
def test_nothing_is_installed_that_cannot_run(card, message, capsys, tmp_path, monkeypatch):
    program(tmp_path / "nvidia-smi", f"echo 32768, {card}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(serving, "install", lambda *_: pytest.fail("vLLM was installed"))
    assert main(["serve"]) == 2
    assert message in capsys.readouterr().err


def test_an_open_server_without_a_key_draws_a_warning(capsys, monkeypatch):
    command = ["serve", "--print", "--card-gb", "24", "--host", "0.0.0.0"]
    main(command)
    assert "VLLM_API_KEY" in capsys.readouterr().err
    monkeypatch.setenv("VLLM_API_KEY", "secret")
    main(command)
    assert not re.search("secret|VLLM_API_KEY", "".join(capsys.readouterr()))


def test_it_becomes_the_server_with_the_users_flags_last(tmp_path):
    vllm = program(tmp_path / "vllm", 'echo "$VLLM_NO_USAGE_STATS $*"; exit 7')
    options = ["--card-gb", "24", "--vllm", vllm, "--model", "mine", "--", "--seed", "1"]
    command = [sys.executable, "-m", "sgr3_ros", "serve", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 7
    assert re.fullmatch(r"1 serve mine --host 127\.0\.0\.1 .* --seed 1\n", done.stdout)


@pytest.mark.parametrize(("version", "python"), [((3, 10), "3.12"), ((3, 11), sys.executable)])
def test_vllm_gets_a_python_that_it_supports(tmp_path, monkeypatch, version, python):
    commands = []

    def run(command, **_):
        commands.append(command)
        return subprocess.CompletedProcess(command, 0)

    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        patch.setattr(subprocess, "run", run)
        serving.install(tmp_path, ["vllm"])
    assert commands[0][-3:] == ["--python", python, str(tmp_path)]
