import pytest
from fake_server import FakeServer

from models import chain


@pytest.fixture
def service(settings, monkeypatch):
    """A scripted server that stands in for every provider."""
    monkeypatch.setattr(chain, "RETRY_PAUSE", 0)
    with FakeServer() as fake:
        others = dict.fromkeys(["OLLAMA_HOST", "OPENROUTER_BASE_URL", "ANTHROPIC_BASE_URL"], fake.url)
        settings(**fake.env, **others)
        yield fake


@pytest.fixture
def seen():
    """The events emitted so far."""
    return []
