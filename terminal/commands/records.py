"""`log`, `usage` and `history`: what has happened."""

from collections import deque

from core.errors import NovaError, UsageError
from governor import ledger
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("log", "[COUNT]")
def log(session: Session, count: str = "200") -> Listing:
    """The newest entries of the ledger."""
    if not count.isdecimal() or len(count) > 9:
        raise UsageError("Usage: log [COUNT], or log verify")
    rows = list(deque(ledger.entries(), maxlen=int(count)))
    return Listing(rows, ("time", "event", "subject", "who", "outcome", "detail"), "The ledger is empty.")


@command("log verify")
def verify(session: Session) -> str:
    """Check that no entry was edited or removed."""
    count, problem = ledger.verify()
    if problem:
        raise NovaError(f"The ledger is not intact. {problem} Compare .nova/ledger.jsonl with a backup.")
    return f"The ledger is intact: {count} entries."
