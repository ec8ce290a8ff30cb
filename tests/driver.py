"""Driving the real program: through pipes, through a pseudo-terminal, or in this process."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte

from core.events import Answer, Notice

ROOT = Path(__file__).resolve().parent.parent
NOVA = [sys.executable, str(ROOT / "agent.py")]

REVERSE = '''\
NAME = "reverse_text"
DESCRIPTION = "Reverse a text."
TRIGGERS = ["reverse the string {text}", "backwards"]


def run(text: str) -> str:
    """Return the text reversed."""
    return text[::-1]


def check() -> None:
    assert run("abc") == "cba"
'''
NEED = "I need a new tool for this. It should take a text and return it mirrored."


def fenced(source):
    return f"Here you go:\n```python\n{source}```\nEnjoy."


def run_nova(*arguments, stdin="", status=0, **options):
    done = subprocess.run(
        [*NOVA, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=120, **options
    )
    assert "Traceback" not in done.stderr and "fault of its own" not in done.stderr, (
        done.stderr + _last_error()
    )
    assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
    return done


def listing(*command):
    return json.loads(run_nova(*command, "--json").stdout)


def _last_error():
    path = Path(os.environ.get("NOVA_HOME", ROOT), ".nova", "last-error.txt")
    return path.read_text() if path.exists() else ""


class Terminal:
    """Reads the screen as a terminal would draw it, scrollback included."""

    def __init__(self, *arguments, columns=100, rows=40, command=NOVA, wait="You:", patience=40, **variables):
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000, ratio=1)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.patience = patience
        environment = os.environ | {"TERM": "xterm-256color"} | variables
        self.child = pexpect.spawn(
            command[0], [*command[1:], *arguments], env=environment, dimensions=(rows, columns)
        )
        self.child.delaybeforesend = None
        self.screen.write_process_input = self.child.send
        if wait:
            self.wait_for_last_line(wait)

    @property
    def text(self):
        gone = ("".join(line[x].data for x in range(self.screen.columns)) for line in self.screen.history.top)
        return "\n".join(line.rstrip() for line in [*gone, *self.screen.display]).rstrip()

    def pump(self, seconds=0.02):
        try:
            while True:
                data = self.child.read_nonblocking(65_536, seconds)
                self.raw += data
                self.stream.feed(data)
                seconds = 0
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False

    def wait_until(self, holds, what="a condition"):
        deadline = time.monotonic() + self.patience
        while not holds():
            alive = self.pump()
            if not holds():
                assert alive and time.monotonic() < deadline, f"no {what} on:\n{self.text}\n{_last_error()}"

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text, repr(text))

    def wait_for_last_line(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.text.rpartition("\n")[2]), f"last line {pattern!r}")

    def type(self, keys):
        self.child.send(keys)

    def paste(self, keys):
        """More than the terminal's queue holds, so the screen must be read meanwhile."""
        sender = threading.Thread(target=self.child.send, args=(keys,))
        sender.start()
        self.wait_until(lambda: not sender.is_alive(), "room for the paste")

    def say(self, line, until="^You:$"):
        """Send a line, wait for a new last line that matches, and return all that appeared."""
        before = len(self.text)
        self.type(line + "\r")
        self.wait_until(
            lambda: re.search(until, self.text[before:].rpartition("\n")[2]) and "\n" in self.text[before:],
            until,
        )
        assert "Traceback" not in self.text and "fault of its own" not in self.text, _last_error()
        return self.text[before:]

    def card(self, line):
        return self.say(line, until=r"\[y/N.*\]$")

    def finish(self):
        self.wait_until(lambda: not self.pump(), "exit")
        self.child.close()
        return self.child.exitstatus


class Scripted:
    """A frontend that gives prepared answers; with none left, nobody is there."""

    def __init__(self, *answers):
        self.answers, self.cards, self.events, self.secrets = list(answers), [], [], {}

    def emit(self, event):
        self.events.append(event)

    def ask(self, card):
        self.cards.append(card)
        return self.answers.pop(0) if self.answers else None

    def ask_secret(self, name):
        return self.secrets.get(name, "")

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]


YES, NO, ALWAYS = Answer(yes=True), Answer(), Answer(yes=True, always=True)


def processes_of(user):
    found = []
    for entry in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"HOME={user}\0".encode() in entry.read_bytes():
                found.append(entry.parent.name)
    return found
