"""Running with no prompt: a subcommand, `-p`, a timer's turn, or piped lines."""

import os
import sys

from conversation import transcript
from core import files
from core.errors import INTERRUPTED, NovaError, UsageError, explain
from terminal.keyboard import at_terminal
from terminal.plain import Plain
from terminal.session import GOODBYES, MAX_MESSAGE, Session, opened


def run(command: list[str], text: str | None, resume: bool) -> int:
    with opened(Plain(at_terminal()), resume) as session:
        if command:
            return session.command(command)
        if text is None:
            return _piped(session)
        if schedule := os.environ.get("NOVA_SCHEDULE"):
            return session.guard(lambda: _timed_turn(session, schedule, text))
        return session.guard(lambda: _one_turn(session, text))


def _one_turn(session: Session, text: str) -> int:
    piped = b"" if not sys.stdin or sys.stdin.isatty() else sys.stdin.buffer.read(MAX_MESSAGE + 1)
    if len(piped) > MAX_MESSAGE:
        raise UsageError(f"The piped input is over {MAX_MESSAGE:,} bytes. Put it in a file in workspace/.")
    if not text.strip():
        raise UsageError("-p needs a message.")
    if not piped.strip():
        return session.handle(text.strip())
    session.nova.gate.conversation.expose(set())
    content = files.decode(piped, "The piped input")
    return session.say(transcript.attach(session.with_attachments(text), "stdin", content))


def _timed_turn(session: Session, name: str, text: str) -> int:
    """A model may have written the text, so it is a message and no more: no command, no attachment."""
    nova = session.nova
    if nova.schedules.stored().get(name, {}).get("request") != text:
        raise UsageError(f"There is no such schedule as {name} any more. Remove its timer or crontab line.")
    nova.gate.open(conversation := transcript.Conversation(transcript.new_id(transcript.TIMED)))
    conversation.mark_foreign()
    try:
        status = session.say(text)
    except (NovaError, OSError) as error:
        nova.schedules.report(name, False, explain(error))
        raise
    nova.schedules.report(name, not status, conversation.messages[-1].text)
    return status


def _piped(session: Session) -> int:
    """Each line is tried, whatever became of the last. The status is the gravest: waiting, usage, failure."""
    worst = 0
    while data := sys.stdin.buffer.readline(MAX_MESSAGE + 1):
        if len(data) > MAX_MESSAGE:
            raise UsageError(f"A line is over {MAX_MESSAGE:,} bytes. Put it in a file in workspace/.")
        line = data.decode("utf-8-sig", errors="replace").strip()
        if line.lower() in GOODBYES:
            break
        worst = max(worst, session.handle(line) if line else 0)
        if worst == INTERRUPTED:
            break
        session.reflect()
    return worst
