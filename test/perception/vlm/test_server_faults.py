import json
import socket
import threading
import time

import pytest
from support.scripted_vlm import CUP_ON_TABLE, DROP, HANG, Fault, ScriptedVlm
from support.vlm_cases import settings_for, window

from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError
from sgr3_ros.core.observation import Known
from sgr3_ros.core.settings import load_settings
from sgr3_ros.perception.vlm import VlmGenerator
from sgr3_ros.perception.vlm.client import VlmClient

PASSING = [Fault(429), Fault(500), Fault(502), Fault(503), DROP, HANG]


def labels(generator):
    return [thing.label for thing in generator.observe(window(), Known()).objects]


def timeout_for(fault):
    return 1.5 if fault is HANG else 60


@pytest.mark.slow
@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_outlasted(fault):
    with ScriptedVlm([fault, CUP_ON_TABLE]) as server:
        generator = VlmGenerator(settings_for(server, timeout_s=timeout_for(fault)))
        assert labels(generator) == ["table", "cup"]
    assert generator.counts["server_faults"] >= 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", PASSING)
def test_a_lasting_fault_is_an_outage(fault):
    with ScriptedVlm([fault]) as server:
        generator = VlmGenerator(settings_for(server, timeout_s=timeout_for(fault), retries=0))
        with pytest.raises(UnavailableError, match=server.url):
            labels(generator)


def test_a_request_that_alone_breaks_the_server_is_no_outage():
    with ScriptedVlm(lambda asked: Fault(500, "bad image") if asked.images else "Yes") as server:
        with pytest.raises(Sgr3Error, match=r"bad image.*other requests") as caught:
            labels(VlmGenerator(settings_for(server)))
        assert caught.type is Sgr3Error


def test_pauses_grow_and_respect_retry_after(monkeypatch):
    pauses = []
    monkeypatch.setattr("sgr3_ros.perception.vlm.client.time.sleep", pauses.append)
    waits = [Fault(429, headers={"Retry-After": after}) for after in ("7", "99999", "soon")]
    with ScriptedVlm([Fault(503), Fault(503), *waits, CUP_ON_TABLE]) as server:
        labels(VlmGenerator(settings_for(server, retries=5)))
    assert pauses == [0.01, 0.02, 7, 30, 0.16]


def test_a_server_that_starts_late_and_restarts_with_another_model(caplog):
    server = ScriptedVlm()
    generator = VlmGenerator(settings_for(server))
    assert "sgr3 serve" in caplog.text
    for model in ("first", "second"):
        with pytest.raises(UnavailableError):
            labels(generator)
        server.models = [model]
        with server:
            assert labels(generator) == ["table", "cup"]
    assert [asked.body["model"] for asked in server.requests] == ["first", "second"]


def test_a_trickling_reply_meets_the_deadline():
    def trickle():
        with listener.accept()[0] as connection, pytest.raises(ConnectionError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            while True:
                connection.sendall(b" ")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = VlmClient(load_settings(overrides={"vlm.url": url, "vlm.timeout_s": 0.5}).vlm)
        with pytest.raises(UnavailableError, match="in time"):
            client.served(retries=0)


@pytest.mark.parametrize(("models", "model"), [(["a"], "b"), (["a", "b"], "")])
def test_a_wrong_or_ambiguous_model_is_reported_at_once(models, model):
    with ScriptedVlm(models=models) as server, pytest.raises(InputError, match="one of: a"):
        VlmGenerator(settings_for(server, model=model))


def test_the_key_comes_from_the_environment_and_is_never_shown(monkeypatch):
    variable = "VLLM_API_KEY"
    with ScriptedVlm(key="right-key") as server:
        monkeypatch.setenv(variable, "wrong-key")
        with pytest.raises(InputError, match="VLLM_API_KEY") as caught:
            VlmGenerator(settings_for(server))
        assert "wrong-key" not in str(caught.value)
        monkeypatch.setenv(variable, "right-key\n")
        observation = VlmGenerator(settings_for(server, record=True)).observe(window(), Known())
    assert observation.objects and "right-key" not in json.dumps(observation.record)


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("scripted is not a multimodal model", "takes images"),
        ("At most 0 image(s) may be provided in one prompt.", "takes images"),
        ("response_format is not supported", "vlm.structured=false"),
    ],
)
def test_an_unsuitable_server_is_a_fault_of_the_set_up(message, advice):
    with ScriptedVlm([Fault(400, message)]) as server, pytest.raises(InputError, match=advice):
        labels(VlmGenerator(settings_for(server)))


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_addresses_as_people_type_them(ending):
    settings = load_settings(overrides={"vlm.url": f" http://127.0.0.1:8000{ending}"})
    assert settings.vlm.url == "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@localhost/v1", "http://a:b"])
def test_bad_addresses_are_refused_without_being_repeated(url):
    with pytest.raises(InputError, match=r"vlm\.url") as caught:
        load_settings(overrides={"vlm.url": url})
    assert "secret" not in str(caught.value)
