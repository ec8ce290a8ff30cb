"""Which stored fact some words name. Likeness is never enough: any doubt names none."""

import re

from conversation.facts import Fact, distinct, read_lines, same
from core.errors import NovaError
from core.search import overlap, stems, words
from core.text import shorten

_ABOUT_THE_USER = re.compile(r"(i|my|(the )?user)\b", re.IGNORECASE)
_THE_USER = re.compile(r"\b(i|user)\b", re.IGNORECASE)
_THEIRS = re.compile(r"\b(my|our|he|she|they)\b|['’]s\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)


def candidates(facts: list[Fact], text: str) -> list[Fact]:
    """The facts with this very text; else those that use all of its words, and not as a passing detail."""
    texts = {same(text), *(fact.key for fact in read_lines([text]))}
    near = [fact for fact in facts if fact.key.endswith(tuple(texts))]
    for exact in ([f for f in near if f.key in texts], [f for f in near if same(f.text) in texts]):
        if exact:
            return distinct(exact)
    wanted = stems(text) - {"user"}
    hint = max(wanted, key=len, default="")
    found = distinct(fact for fact in facts if hint in fact.topical.casefold() and states(fact, text))
    if len(found) != 1:
        return found
    share = overlap(stems(found[0].text) - {"user"}, wanted)
    return found if share >= 0.8 or (found[0].bullet and share > (0 if len(wanted) > 1 else 0.3)) else []


def states(fact: Fact, text: str) -> bool:
    """Whether a fact says what a text does. "My son likes tea" and "I don't like tea" do not say "I like tea"."""
    if not (wanted := stems(text) - {"user"}) or not wanted <= stems(fact.topical):
        return False
    if len(wanted) < 2 or not _ABOUT_THE_USER.match(text):
        return True
    if bool(_NEGATION.search(text)) != bool(_NEGATION.search(fact.text)):
        return False
    opening = next((word for word in words(fact.text) if word != "user"), "")
    return stems(opening) <= wanted or bool(_THE_USER.search(fact.text) and not _THEIRS.search(fact.text))


def only(found: list[Fact], text: str) -> Fact:
    """The one candidate for a text, or an error that lists them."""
    if len(found) == 1:
        return found[0]
    options = "".join(f"\n{fact.line}" for fact in found[:5])
    cause = f"{len(found)} facts match" if found else "No fact clearly matches"
    raise NovaError(f"{cause} {shorten(text, 80)!r}, so nothing changed. Give the fact's own words.{options}")
