"""The chat at a `You:` prompt."""

import sys
import threading
from contextlib import suppress
from functools import partial

from prompt_toolkit.application import create_app_session, run_in_terminal
from prompt_toolkit.output.plain_text import PlainTextOutput
from prompt_toolkit.utils import is_dumb_terminal

from core.errors import INTERRUPTED, NovaError
from core.events import Notice
from governor import inbox
from terminal import editor, opening
from terminal.blocks import Block
from terminal.screen import Screen
from terminal.session import GOODBYES, Session, opened


def run(command: list[str], resume: bool) -> int:
    with opened(Screen(), resume) as session:
        if command and (status := session.command(command)):
            return status
        session.guard(lambda: _catch_up(session))
        output = PlainTextOutput(sys.stdout) if is_dumb_terminal() else None
        with create_app_session(output=output), suppress(EOFError):
            _converse(session)
        return session.guard(lambda: 0)


def _converse(session: Session) -> None:
    prompt = _Prompt(session)
    while True:
        with suppress(KeyboardInterrupt):
            if (line := prompt.read()).lower() in GOODBYES:
                return
            if line and session.guard(partial(editor.keep, session, line)) != INTERRUPTED:
                session.handle(line)
                print()


def _catch_up(session: Session) -> int:
    """What happened while the user was away. `opening` looks for the same things."""
    nova = session.nova
    if not nova.models.ready():
        from terminal import setup

        setup.first_run(session)
    if waiting := len(inbox.ids()):
        nova.emit(Notice(f"Requests waiting for your answer: {waiting}. /inbox lists them.", warning=True))
    nova.memory.warn_of_a_reset()
    nova.schedules.catch_up()
    return 0


class _Prompt:
    """Reads a line, and uses the time that the user takes to type it."""

    def __init__(self, session: Session) -> None:
        self.session, self.wipes = session, "none yet"
        self.warming = threading.Thread(target=_warm, args=(session,), daemon=True)
        self.idle = False
        session.nova.reflection.on_found = self._show_what_was_found

    def read(self) -> str:
        if self.wipes != self.session.nova.wipes:  # a forgotten fact must leave the history in memory too
            self.editor, self.wipes = editor.make(self.session), self.session.nova.wipes
            self.editor.app.after_render += self._while_the_user_types
        self.idle = False
        if is_dumb_terminal():  # its prompt draws nothing, so no event follows
            self._while_the_user_types(None)
        # Its own handler fails on a Ctrl-C that comes just as the prompt ends.
        line = self.editor.prompt(handle_sigint=False, pre_run=opening.withdraw)
        if editor.cancelled(self.editor):
            self.session.frontend.emit(Notice("Cancelled."))
            return ""
        return line.strip()

    def _while_the_user_types(self, _: object) -> None:
        if not self.idle:
            self.idle = True
            self.session.nova.executor.warm()
            if self.warming.ident:
                self.session.reflect()
            else:
                self.warming.start()

    def _show_what_was_found(self) -> None:
        def show() -> None:
            run_in_terminal(lambda: self.session.guard(lambda: 0))

        app = self.editor.app
        if (loop := app.loop) and app.is_running:
            with suppress(RuntimeError):  # the prompt has just ended, and the turn's end will show it
                loop.call_soon_threadsafe(show, context=app.context)


def _warm(session: Session) -> None:
    """Do the slow imports now. Short time slices keep typing smooth meanwhile."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    with suppress(NovaError, OSError):
        session.nova.models.warm()
        from terminal.paint import Painter

        Painter().block(Block("Warm *up*."), "Nova")
        session.warm()
    sys.setswitchinterval(usual)
