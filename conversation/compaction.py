"""Having the model merge old facts into fewer, and tracing a merged fact back. Nothing changes here."""

from collections.abc import Callable

from conversation import prompt
from conversation.facts import Document, Fact, read_lines
from conversation.prompts import template
from core.errors import NovaError
from core.events import Event, Status
from core.search import key_of, overlap, stems
from core.secrets import redact
from models.chain import Chain
from models.types import Message, Request, count_tokens

NEWEST_KEPT = 20
BATCH_TOKENS = 3000
BATCHES = 4  # in one run: within Gemma's minute, and as much as anyone reads on a card


def propose(facts: list[Fact], models: Chain, emit: Callable[[Event], None]) -> tuple[list[str], list[str]]:
    """The lines of the oldest unpinned bullets, and the lines to put in their place."""
    loose = [fact for fact in facts if fact.bullet and not (fact.pinned or fact.has_children)]
    old = loose[: len(loose) - min(NEWEST_KEPT, len(loose) // 4)][:2000]
    if len(old) < 2:
        raise NovaError("There is too little in memory to compact.")
    before, after = list[str](), list[str]()
    for _ in range(BATCHES):
        room = min(BATCH_TOKENS, models.input_limit() // 3)
        if len(batch := prompt.take(old, (count_tokens(fact.line) for fact in old), room)) < 2:
            break
        old = [fact for fact in old if fact not in batch]
        emit(Status(f"merging {len(batch)} facts"))
        lines = [fact.line for fact in batch]
        reply = models.complete(Request(template("compact"), [Message("user", redact("\n".join(lines)))]))
        merged = [fact for fact in Document(reply.message.text.encode()).facts if fact.bullet]
        if 0 < len(merged) < len(batch) and not reply.cut_off:
            newest = max(fact.date for fact in batch)
            before += lines
            after += [fact._replace(date=fact.date or newest).line for fact in merged]
    if not after:
        raise NovaError("The model found nothing to merge, so memory stays as it is.")
    return before, after


def mark(lines: list[str]) -> str:
    """A comment for the archive, by which merged facts are known again. It holds none of their words."""
    return f"<!-- merged into {' '.join(_token(fact) for fact in read_lines(lines))} -->"


def merged_from(fact: Fact, document: Document, archive: Document) -> list[Fact]:
    """The merged facts that would go on telling an archived one. Their other originals are still there."""
    if not any(other.key == fact.key for other in archive.facts):
        return []
    tokens, own = _tokens(archive), stems(fact.topical)
    others = (other for other in archive.facts if other.key != fact.key and _token(other) not in tokens)
    telling = own - stems(" ".join(other.topical for other in others))
    merged = (other for other in document.facts + archive.facts if _token(other) in tokens)
    return [
        other for other in merged if telling & (used := stems(other.topical)) or overlap(own, used) >= 0.75
    ]


def originals_of(fact: Fact, archive: Document) -> list[Fact]:
    """The archived facts that would go on telling a merged one."""
    own = stems(fact.topical) if _token(fact) in _tokens(archive) else set()
    return [other for other in archive.facts if own and overlap(stems(other.topical) - {"user"}, own) >= 0.75]


def _token(fact: Fact) -> str:
    return f"{key_of(fact.key):x}"


def _tokens(archive: Document) -> set[str]:
    return {word for line in archive.lines if line.startswith("<!-- merged") for word in line.split()}
