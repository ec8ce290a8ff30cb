"""Which stored fact some words name. Likeness is never enough: any doubt names none."""

from conversation.facts import Document, Fact, same
from core.errors import NovaError
from core.search import overlap, stems
from core.text import shorten


def texts_of(lines: list[str]) -> set[str]:
    return {same(fact.text) for fact in Document("\n".join(line.rstrip() for line in lines).encode()).facts}


def with_text(document: Document, lines: list[str]) -> list[Fact]:
    wanted = texts_of(lines)
    return [fact for fact in document.facts if same(fact.text) in wanted]


def candidates(facts: list[Fact], words: str) -> list[Fact]:
    """The fact with this very text; else those that use all of these words, and not as a passing detail."""
    texts = {same(words)} | texts_of([words])
    if exact := [fact for fact in facts if same(fact.text) in texts or same(fact.line) == same(words)]:
        return exact[:1]
    wanted = stems(words)
    hint = max(wanted, key=len, default="")
    found = {
        same(f.text): f for f in facts if wanted and hint in f.text.casefold() and wanted <= stems(f.text)
    }
    if len(found) != 1:
        return list(found.values())
    (fact,) = found.values()
    share = overlap(stems(fact.text), wanted)
    return [fact] if share >= 0.8 or (fact.bullet and (len(wanted) > 1 or share > 0.3)) else []


def named(facts: list[Fact], words: str) -> Fact:
    found = candidates(facts, words)
    if len(found) == 1:
        return found[0]
    options = "".join(f"\n{fact.line}" for fact in found[:5])
    cause = f"{len(found)} facts match" if found else "No fact clearly matches"
    raise NovaError(
        f"{cause} {shorten(words, 80)!r}, so nothing changed. Give the fact's own words.{options}"
    )
