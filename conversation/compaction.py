"""Having the model merge old facts into fewer. Nothing changes here; the user sees the result on a card."""

from collections.abc import Callable

from conversation import prompt
from conversation.facts import Document, Fact
from conversation.prompts import template
from core.errors import NovaError
from core.events import Event, Status
from core.secrets import redact
from models.chain import Chain
from models.types import Message, Request, count_tokens

NEWEST_KEPT = 20
BATCH_TOKENS = 3000
BATCHES = 4  # in one run: within Gemma's minute, and as much as anyone reads on a card


def propose(facts: list[Fact], models: Chain, emit: Callable[[Event], None]) -> tuple[list[str], list[str]]:
    """The lines of the oldest unpinned bullets, and the lines to put in their place."""
    loose = [fact for fact in facts if fact.bullet and not fact.pinned]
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
            after += [fact._replace(heading="", date=fact.date or newest).line for fact in merged]
    if not after:
        raise NovaError("The model found nothing to merge, so memory stays as it is.")
    return before, after
