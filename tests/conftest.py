import os
import re

import pytest

import config
from core import home as layout

OUTSIDE = re.compile(r"NOVA_(?!TEST_)|GEMINI_|GOOGLE_|OPENAI_|OPENROUTER_|ANTHROPIC_|OLLAMA_|BRAVE_|XDG_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets a user folder and a home of its own, and none of the real keys or settings."""
    for name in list(os.environ):
        if OUTSIDE.match(name):
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("NOVA_HOME", str(tmp_path / "user" / "nova"))
    config.load()
    layout.prepare()
    return config.HOME


@pytest.fixture
def settings(monkeypatch):
    """Set environment variables, for this process and for any Nova that it starts."""

    def apply(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        config.load()

    return apply
