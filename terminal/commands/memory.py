"""`memory` and `undo`."""

from conversation import compaction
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


@command("memory add", "FACT...", verbatim=True)
def add(session: Session, *words: str) -> str:
    """Remember a fact."""
    return session.nova.memory.remember(" ".join(words))


@command("memory forget", "WORDS...")
def forget(session: Session, *words: str) -> str:
    """Forget the one fact that these words name."""
    return session.nova.memory.forget(" ".join(words))


@command("memory compact")
def compact(session: Session) -> str:
    """Merge old facts, after a card. The originals move to an archive that is still searched."""
    nova = session.nova
    old, new = compaction.propose(nova.memory.document.facts, nova.models, nova.emit)
    return session.act("compact_memory", old=old, new=new)


@command("memory restore")
def restore(session: Session) -> str:
    """Put back the facts that Nova wrote and memory.md has lost, as after `git reset`."""
    return session.nova.memory.restore()


@command("undo")
def undo_(session: Session) -> str:
    """Take back the last change to memory, a markdown file or a file that a tool wrote."""
    outcome = undo.pop({"memory": session.nova.memory.reverse, "files": undo.restore_files})
    session.nova.gate.log("undo", "-", "user", "ok")
    return outcome


def _listing(facts: list[Fact], empty: str) -> Listing:
    rows = [
        {"text": f.text, "date": f.date, "heading": f.heading, "pinned": f.pinned, "topic": f.topic.rstrip()}
        for f in facts
    ]
    return Listing(
        rows, ("date", "topic", "text") if any(f.topic for f in facts) else ("date", "text"), empty
    )
