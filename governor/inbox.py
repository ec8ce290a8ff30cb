"""Requests that wait because nobody was there to answer. One file each."""

import re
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
    save(Item(name, home.now(), conversation, card, tool, arguments, draft))
    return Parked(
        f"Waiting for approval ({card.title}). See `inbox show {name}`, then `inbox approve {name}`."
    )


def save(item: Item) -> None:
    stored = vars(item) | {"card": asdict(item.card), "draft": item.draft and item.draft.stored()}
    files.write_json(home.state("inbox", f"{item.id}.json"), stored)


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


def take(name: str) -> Item:
    """Remove a request. Of two Novas that try at once, one gets it."""
    with files.locked(home.state("inbox")):
        item = get(name)
        home.state("inbox", f"{name}.json").unlink()
    return item
