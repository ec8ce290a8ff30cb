"""The last memory.md that Nova wrote, from which facts come back after a careless `git reset`."""

from collections.abc import Sequence

import config
from conversation.facts import NOTES, PINNED, Document, Fact, distinct, same
from core import files, home


class LastCopy:
    def __init__(self) -> None:
        self._original = config.HOME / "memory.md"
        self._last, self._missing = home.state("memory-last.md"), home.state("memory-missing.md")

    def save(self, document: Document) -> None:
        files.write(self._last, bytes(document))

    def missing(self, document: Document) -> list[Fact]:
        """Facts that Nova wrote and never removed, but that the document no longer has."""
        present = {each for fact in document.facts for each in (fact.key, same(fact.text))}
        kept = Document.read(self._missing).facts + Document.read(self._last).facts
        return distinct(fact for fact in kept if same(fact.text) not in present)

    def shrunk(self) -> bool:
        """Whether memory.md has lost more than half its size. It costs two stats."""
        sizes = [path.stat().st_size for path in (self._original, self._last) if path.exists()]
        return len(sizes) == 2 and sizes[0] < sizes[1] / 2

    def set_aside(self, document: Document, going: Sequence[Fact] = ()) -> None:
        """Before the copy is overwritten, save what only it still holds, but for what is `going` anyway."""
        edited = self._last.exists() and self._last.read_bytes() != bytes(document)
        if edited or (going and self._missing.exists()):
            keys = {each for fact in going for each in (fact.key, same(fact.text))}
            kept = [fact for fact in self.missing(document) if fact.key not in keys]
            files.write(
                self._missing, "".join(f"## {PINNED if f.pinned else NOTES}\n{f.line}\n" for f in kept)
            )
