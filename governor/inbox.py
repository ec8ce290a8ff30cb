"""Requests that wait because nobody was there to answer. One file each."""

import fcntl
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from core import files, home
from core.errors import NovaError
from core.events import Card
from core.files import Json
from governor.gate import Waiting
from governor.tool import Draft

SHAPE = {"card": {"rows": [list], "binds": str}, "tool": str, "arguments": object, "draft": object}


@dataclass
class Item:
    """A card, and the call to make again once it is answered. No `arguments`: only the draft waits."""

    id: str
    time: str
    conversation: str
    card: Card
    tool: str
    arguments: Json | None
    draft: Draft | None


class Parked(NovaError):
    """A request has gone to the inbox."""

    exit_status = 3


@contextmanager
def parking(conversation: str, tool: str = "", arguments: Json | None = None) -> Iterator[None]:
    """Store a card that nobody answers in the block, with the call that led to it. A repeat replaces it."""
    try:
        yield
    except Waiting as waiting:
        card, draft, tool = waiting.card, waiting.draft, tool or waiting.card.subject
        name = files.sha256(repr((card.binds, tool, arguments)))[:6]
        item = Item(name, home.now(), conversation, card, tool, arguments, draft)
        stored = vars(item) | {"card": asdict(card), "draft": draft and draft.stored()}
        files.write_json(home.state("inbox", f"{name}.json"), stored)
        steps = f"See `inbox show {name}`, then `inbox approve {name}`."
        raise Parked(f"Waiting for approval ({card.title}). {steps}") from None


def ids() -> list[str]:
    return [
        path.stem
        for path in sorted(home.state("inbox").glob("*.json"), key=lambda path: path.stat().st_mtime)
    ]


def get(name: str) -> Item:
    stored = files.read_json(_path(name), SHAPE)
    card = Card(**stored["card"] | {"rows": [tuple(row) for row in stored["card"]["rows"]]})
    return Item(**{**stored, "card": card, "draft": stored["draft"] and Draft.restore(stored["draft"])})


@contextmanager
def held(name: str) -> Iterator[Callable[[], None]]:
    """Keep other Novas off a request. It waits on, through any failure, until the function given is called."""
    with open(path := _path(name)) as file:
        stamp = files.stamp(path)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NovaError(f"Another Nova is answering {name}. Let it finish.") from None

        def remove() -> None:
            if files.stamp(path) == stamp:  # else the request has been made anew
                path.unlink(missing_ok=True)

        yield remove


def _path(name: str) -> Path:
    if not (re.fullmatch(r"[0-9a-f]{6}", name) and (path := home.state("inbox", f"{name}.json")).exists()):
        raise NovaError(f"No request {name!r} is waiting. `inbox` lists those that are.")
    return path
