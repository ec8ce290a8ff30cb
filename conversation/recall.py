"""Finding the facts that bear on a message: by words, and by meaning where a model can embed them."""

from collections import defaultdict
from collections.abc import Callable

from conversation.facts import Fact
from conversation.meaning import Meaning
from core import home
from core.events import Event
from core.search import Index

CANDIDATES = 200
# Facts noted together tend to be about one thing, so each lends a share of its score to those around it.
NEIGHBOUR, SAME_DAY = 0.15, 0.3
MONTHS = "January February March April May June July August September October November December"
MONTH = {f"{number:02}": name for number, name in enumerate(MONTHS.split(), 1)}


class Recall:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._index = Index(home.state("cache", "facts.db"))
        self._meaning = Meaning(emit)
        self._facts: list[Fact] | None = None
        self._worded: list[str] = []
        self._texts: list[str] = []

    def search(self, facts: list[Fact], query: str, limit: int, meaning: bool) -> list[Fact]:
        if facts is not self._facts:
            self._facts, self._texts = facts, [fact.topical for fact in facts]
            self._worded = [f"{text} {_spoken(f.date)}" for text, f in zip(self._texts, facts, strict=True)]
        found = self._index.search(self._worded, query, CANDIDATES)
        scores = {position: score / found[0][1] for position, score in found}
        if meaning:
            for position, closeness in self._meaning.closeness(self._texts, query, list(scores)).items():
                scores[position] = scores.get(position, 0) + closeness
        return [facts[position] for position in _ranked(facts, scores)[:limit]]

    def erase(self) -> None:
        self._index.erase()


def _spoken(date: str) -> str:
    return date and f"{date[8:].lstrip('0')} {MONTH.get(date[5:7], '')} {date[:4]}"


def _ranked(facts: list[Fact], scores: dict[int, float]) -> list[int]:
    """Best first; of equals, the newest."""
    best: defaultdict[str, float] = defaultdict(float)
    for position, score in scores.items():
        best[facts[position].date] = max(best[facts[position].date], score)

    def total(position: int) -> tuple[float, int]:
        date = facts[position].date
        near = (scores[n] for n in (position - 1, position + 1) if n in scores and facts[n].date == date)
        return scores[position] + NEIGHBOUR * sum(near) + SAME_DAY * best[date], position

    return sorted(scores, key=total, reverse=True)
