"""`memory` and `undo`."""

from conversation.facts import Fact
from core import undo
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("memory list")
def list_(session: Session) -> Listing:
    """The facts in memory.md."""
    facts = session.nova.memory.document.facts
    return _listing(
        [fact for fact in facts if fact.bullet] or facts, 'No facts yet. Say "remember that ...".'
    )


@command("memory search", "WORDS...")
def search(session: Session, *words: str) -> Listing:
    """The facts that a message would recall, the archive's included."""
    return _listing(session.nova.memory.recall(" ".join(words)), "No fact matches.")


@command("memory add", "FACT...")
def add(session: Session, *words: str) -> str:
    """Remember a fact."""
    return session.nova.memory.remember(" ".join(words))


@command("memory forget", "WORDS...")
def forget(session: Session, *words: str) -> str:
    """Forget the one fact that these words name."""
    return session.nova.memory.forget(" ".join(words))


@command("undo")
def undo_(session: Session) -> str:
    """Take back the last change to memory, a markdown file or a file that a tool wrote."""
    outcome = undo.pop({"memory": session.nova.memory.reverse, "files": undo.restore_files})
    session.nova.gate.log("undo", "-", "user", "ok")
    return outcome


def _listing(facts: list[Fact], empty: str) -> Listing:
    rows = [{"text": f.text, "date": f.date, "heading": f.heading, "pinned": f.pinned} for f in facts]
    return Listing(rows, ("date", "text"), empty)
