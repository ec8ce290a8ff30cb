"""Listing and searching saved conversations."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from conversation import transcript
from conversation.transcript import Conversation, spoken
from core import files, home
from core.errors import NovaError
from core.files import Json
from core.search import Index, stems
from core.text import shorten
from models.types import Message

EXCERPT = 400
INDEX = ("cache", "conversations.db")


class Said(NamedTuple):
    id: str
    time: str
    who: str
    text: str


def find(name: str) -> Conversation:
    """By its id, or by an end of it that no other shares."""
    matches = [path.stem for path in transcript.saved() if name and path.stem.endswith(name)]
    if len(matches) != 1:
        raise NovaError(f"{len(matches) or 'No'} conversations have the id {name!r}. `history` lists them.")
    return Conversation(matches[0])


def outline(path: Path) -> Json:
    opening = next((said for said in _said(path) if said.who == "user"), Said("", "", "", ""))
    steps = path.read_bytes().count(b'"message": {"role"')
    return {"id": path.stem, "time": opening.time, "messages": steps, "opening": shorten(opening.text, 200)}


class Archive:
    """What the user and the model said. Results of tools and attachments are not searched."""

    def __init__(self) -> None:
        self._index = Index(home.state(*INDEX))
        self._read: dict[tuple[Path, str], list[Said]] = {}

    def search(self, query: str, limit: int) -> list[Said]:
        keys = [(path, files.stamp(path)) for path in reversed(transcript.saved())]
        self._read = {key: self._read.get(key) or list(_said(key[0])) for key in keys}
        everything = [said for each in self._read.values() for said in each]
        found = self._index.search([said.text[:20_000] for said in everything], query, limit)
        self._index.close()  # forgetting a fact deletes the file
        return [everything[at]._replace(text=_excerpt(everything[at].text, query)) for at, _ in found]


def _said(path: Path) -> Iterator[Said]:
    for record in files.read_records(path):
        step = record.get("message", {})
        message = Message(step.get("role", "tool"), step.get("text", ""), name=step.get("name", ""))
        if text := spoken(message):
            yield Said(path.stem, record.get("time", ""), message.role, text)


def _excerpt(text: str, query: str) -> str:
    lowered = text.lower()
    first = min((at for stem in stems(query) if (at := lowered.find(stem)) >= 0), default=0)
    start = max(0, first - EXCERPT // 4) if len(text) > EXCERPT else 0
    return "…" * bool(start) + shorten(text[start:], EXCERPT)
