"""`log`, `usage` and `history`: what has happened."""

import os
from collections import deque

from conversation import archive, transcript
from conversation.transcript import spoken
from core.errors import NovaError, UsageError
from governor import ledger
from models import usage
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("log", "[COUNT]")
def log(session: Session, count: str = "200") -> Listing:
    """The newest entries of the ledger."""
    rows = list(deque(ledger.entries(), maxlen=_number(count, "log [COUNT], or log verify")))
    return Listing(rows, ("time", "event", "subject", "who", "outcome", "detail"), "The ledger is empty.")


@command("log verify")
def verify(session: Session) -> str:
    """Check that no entry was edited or removed."""
    count, problem = ledger.verify()
    if problem:
        raise NovaError(f"The ledger is not intact. {problem} Compare .nova/ledger.jsonl with a backup.")
    return f"The ledger is intact: {count} entries."


@command("usage")
def usage_(session: Session) -> Listing:
    """Requests and tokens by day and model."""
    return Listing(
        usage.totals(), ("day", "model", "requests", "tokens_in", "tokens_out"), "No requests yet."
    )


@command("history list", "[COUNT]")
def history(session: Session, count: str = "30") -> Listing:
    """The newest conversations."""
    rows = list(map(archive.outline, transcript.saved()[: _number(count, "history list [COUNT]")]))
    return Listing(rows, ("id", "messages", "opening"), "No conversations yet.")


@command("history search", "WORDS...")
def search(session: Session, *words: str) -> Listing:
    """Find what was said, in any conversation."""
    rows = [said._asdict() for said in archive.Archive().search(" ".join(words), 20)]
    return Listing(rows, ("id", "who", "text"), "Nothing matches.")


@command("history show", "ID")
def show(session: Session, name: str) -> Listing:
    """Print a conversation."""
    rows = [
        {"who": message.role, "text": text}
        for message in archive.find(name).messages
        if (text := spoken(message))
    ]
    return Listing(rows, ("who", "text"), "It is empty.")


@command("history resume", "ID")
def resume(session: Session, name: str) -> str:
    """Go on with a conversation. It also becomes the one that `-c` continues."""
    conversation = archive.find(name)
    os.utime(conversation.path)
    session.nova.gate.open(conversation)
    return f"Continuing {conversation.id}: {archive.outline(conversation.path)['opening']}"


def _number(text: str, usage: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise UsageError(f"Usage: {usage}")
    return int(text)
