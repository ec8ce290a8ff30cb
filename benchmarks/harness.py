"""What the benchmarks share: a throw-away home, a silent frontend and the tests' scripted server."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import config
from core import home
from core.events import Answer, Card, Event

sys.path.append(str(config.CODE / "tests"))
scripted: Any = import_module("fake_server")


class Agreeable:
    """Says yes to every card. For scripted models only."""

    def emit(self, event: Event) -> None:
        pass

    def ask(self, card: Card) -> Answer:
        return Answer(yes=True)

    def ask_secret(self, name: str) -> str:
        return ""


@contextmanager
def fresh_home(**variables: str) -> Iterator[Path]:
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(variables, NOVA_HOME=folder)
        try:
            config.load()
            home.prepare()
            yield config.HOME
        finally:
            os.environ.clear()
            os.environ.update(before)


def rows(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
