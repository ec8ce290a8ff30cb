"""Finding the facts that bear on a message."""

from collections.abc import Callable

from conversation.facts import Fact
from core import home
from core.events import Event
from core.search import Index


class Recall:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._index = Index(home.state("cache", "facts.db"))
        self._facts: list[Fact] | None = None
        self._texts: list[str] = []

    def search(self, facts: list[Fact], query: str, limit: int, meaning: bool) -> list[Fact]:
        if facts is not self._facts:
            self._facts, self._texts = facts, [fact.line for fact in facts]
        return [facts[position] for position, _ in self._index.search(self._texts, query, limit)]

    def erase(self) -> None:
        self._index.erase()
