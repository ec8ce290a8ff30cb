"""Requests that wait because nobody was there to answer. One file each."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from core import files, home
from core.errors import NovaError
from core.events import Card
from core.files import Json
from governor.gate import Waiting
from governor.tool import Draft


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


def add(conversation: str, waiting: Waiting, tool: str, arguments: Json | None) -> Parked:
    """The same request, made again, takes the place of the first."""
    card, draft = waiting.card, waiting.draft
    name = files.sha256(repr((card.binds, tool, arguments)))[:6]
    item = Item(name, home.now(), conversation, card, tool, arguments, draft)
    stored = vars(item) | {"card": asdict(card), "draft": draft and draft.stored()}
    files.write_json(home.state("inbox", f"{name}.json"), stored)
    return Parked(
        f"Waiting for approval ({card.title}). See `inbox show {name}`, then `inbox approve {name}`."
    )


def ids() -> list[str]:
    return [
        path.stem
        for path in sorted(home.state("inbox").glob("*.json"), key=lambda path: path.stat().st_mtime)
    ]


def get(name: str) -> Item:
    stored = (
        files.read_json(home.state("inbox", f"{name}.json")) if re.fullmatch(r"[0-9a-f]{6}", name) else {}
    )
    if not stored:
        raise NovaError(f"No request {name!r} is waiting. `inbox` lists those that are.")
    card = Card(**stored["card"] | {"rows": [tuple(row) for row in stored["card"]["rows"]]})
    return Item(**{**stored, "card": card, "draft": stored["draft"] and Draft.restore(stored["draft"])})


@contextmanager
def taken(name: str) -> Iterator[tuple[Item, Callable[[], object]]]:
    """Remove a request, with a way to put it back that needs no room on the disk. Of two Novas, one gets it."""
    path = home.state("inbox", f"{name}.json")
    with files.locked(home.state("inbox")):
        item = get(name)
        aside = path.rename(path.with_suffix(".taken"))
    try:
        yield item, lambda: aside.rename(path)
    finally:
        aside.unlink(missing_ok=True)
