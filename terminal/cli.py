"""The command line: chat, a pipe, `-p`, or a subcommand."""

import gc
import os
import signal
import sys
import threading
from contextlib import suppress

import config
from conversation import transcript
from core import files, home
from core.errors import NovaError, UsageError, explain
from core.events import Notice
from terminal.plain import Plain, at_terminal
from terminal.session import GOODBYES, INTERRUPTED, MAX_MESSAGE, Session

USAGE = """\
nova                 chat; with piped input, one message or slash command a line
nova -p TEXT         one turn; piped input is attached, and only the answer goes to stdout
nova -c              continue the last conversation (also with -p)
nova COMMAND ...     any command below; in a chat, put / before it
nova --version"""


def main() -> int:
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    sys.unraisablehook = _interrupt_again
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would complain again as it exits
        return 1
    except (NovaError, OSError) as error:
        with suppress(OSError):
            Plain(False).error(explain(error))
        return error.exit_status if isinstance(error, NovaError) else 1
    finally:
        gc.freeze()  # collecting the imported modules on the way out would take a tenth of a short run


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python would print what a finalizer raises, and drop it. That may be Ctrl-C, or the litter of one."""
    if unraisable.exc_type is KeyboardInterrupt:
        again = threading.Timer(0.02, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
        again.daemon = True
        again.start()


def _dispatch(words: list[str]) -> int:
    if words == ["--version"]:
        print(f"nova {config.VERSION}")
        return 0
    words = ["help"] if words in (["-h"], ["--help"]) else words
    command = words if words and not words[0].startswith("-") else []
    text, resume = _options([] if command else words)
    config.load()
    resuming = command[:2] == ["history", "resume"]  # at a terminal, it goes on as a chat
    chat = (resuming or not command) and text is None and at_terminal() and sys.stdout.isatty()
    if chat:
        from terminal import repl

    session = Session(repl.Screen() if chat else Plain(at_terminal()))
    try:
        home.prepare()
    except OSError as error:
        session.frontend.emit(Notice(f"Nothing can be saved in the home: {explain(error)}", warning=True))
    if resume:
        _continue(session)
    try:
        if command:
            from terminal import commands

            if (status := session.guard(lambda: commands.run(session, command))) or not chat:
                return status
        if text is not None and (schedule := os.environ.get("NOVA_SCHEDULE")):
            return session.guard(lambda: _timed_turn(session, schedule, text))
        if text is not None:
            return session.guard(lambda: _one_turn(session, text))
        return repl.run(session) if chat else _piped(session)
    finally:
        session.nova.close()


def _options(words: list[str]) -> tuple[str | None, bool]:
    resume = any(word in ("-c", "--continue", "-cp") for word in words)
    rest = [word for word in words if word not in ("-c", "--continue")]
    if rest and (rest[0] not in ("-p", "--prompt", "-cp") or len(rest) < 2):
        problem = "-p needs a message" if "p" in rest[0] and len(rest) < 2 else f"{rest[0]} is not an option"
        raise UsageError(f"{problem}. Usage:\n{USAGE}")
    return " ".join(rest[1:]) if rest else None, resume


def _continue(session: Session) -> None:
    if saved := transcript.chats():
        session.nova.gate.open(transcript.Conversation(saved[0].stem))
    else:
        session.frontend.emit(Notice("There is no earlier conversation, so this is a new one."))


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
