import pytest


@pytest.fixture(autouse=True)
def _no_keys_and_short_pauses(monkeypatch):
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr("sgr3_ros.perception.vlm.client.FIRST_PAUSE_S", 0.01)
