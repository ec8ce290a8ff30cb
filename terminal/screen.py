"""The REPL's frontend: streamed Markdown, and a live line for each wait."""

import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from conversation.persona import agent_name
from core.events import Called, Event, Notice, Status, Text
from terminal import keyboard, opening
from terminal.blocks import Block, Blocks
from terminal.plain import Plain, call_line

if TYPE_CHECKING:
    from terminal.paint import Painter

FRAME_SECONDS = 0.08
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Screen(Plain):
    """Finished lines are printed once. Below them stand a few live ones, rewritten only where they change."""

    def __init__(self) -> None:
        super().__init__(interactive=True)
        for stale in ("COLUMNS", "LINES"):  # redrawing needs the terminal's true size
            os.environ.pop(stale, None)
        self.dumb = keyboard.is_dumb()
        self._blocks: Blocks | None = None
        self._name = ""  # until the reply's first block is finished
        self._status, self._since, self._dirty = "", 0.0, False
        self._live: list[str] = []
        self._lock = threading.RLock()
        self._busy = threading.Event()
        if not self.dumb:
            threading.Thread(target=self._animate, daemon=True).start()

    @cached_property
    def painter(self) -> "Painter":
        from terminal.paint import Painter

        return Painter()

    def emit(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, Text) and event.markdown:
                self._stream(event.text)
            elif isinstance(event, Text):
                gap = "\n" if "\n" in event.text.strip() else " "
                self._line(event.text.rstrip("\n"), "", f"{agent_name()}:{gap}")
            elif isinstance(event, Status):
                self._end_reply()
                self._status, self._since = event.text, time.monotonic()
                self._busy.set()
                if self.dumb and not event.text.startswith(("thinking", "running")):
                    self._line(f"{event.text}...", "")
            elif isinstance(event, Called):
                self._line(call_line(event, shutil.get_terminal_size().columns), "dim" if event.ok else "red")
            elif isinstance(event, Notice) and self.is_news(event):
                self._line(event.text, "yellow" if event.warning else "dim")

    def error(self, text: str) -> None:
        self._line(text, "red")

    def show(self, text: str) -> None:
        self._line(text, "")

    def answer(self, text: str) -> None:
        self.rest()

    def rest(self) -> None:
        with self._lock:
            self._end_reply()
            self._status = ""
            self._busy.clear()
            self._draw([], [])

    def _line(self, text: str, style: str, name: str = "") -> None:
        with self._lock:
            self.rest()
            self._draw([self.painter.styled(text, style, name)], [])

    def _stream(self, text: str) -> None:
        if first := not self._blocks:
            self._name, self._status = f"{agent_name()}: ", ""
        self._blocks, self._dirty = self._blocks or Blocks(), True
        self._busy.set()
        if (done := self._blocks.feed(text)) or first:
            self._draw(self._settle(done), self._tail())

    def _end_reply(self) -> None:
        if blocks := self._blocks:
            self._blocks = None
            self._draw(self._settle(blocks.finish()), [])

    def _settle(self, blocks: list[Block]) -> list[str]:
        lines = []
        for block in blocks:
            lines += self.painter.block(block, self._name)
            self._name = ""
        return lines

    def _tail(self) -> list[str]:
        if self.dumb:
            return []
        if self._blocks:
            height = max(1, shutil.get_terminal_size().lines - 2)  # the cursor cannot go above the screen
            return self.painter.block(self._blocks.tail, self._name, finished=False)[-height:]
        waited = time.monotonic() - self._since
        frame = SPINNER[int(waited / FRAME_SECONDS) % len(SPINNER)]
        return self.painter.status(f"{frame} {self._status}" + f" ({waited:.0f} s)" * (waited >= 3))

    def _draw(self, finished: list[str], live: list[str]) -> None:
        old, new = self._live, finished + live
        same = 0
        while same < min(len(old), len(new)) and old[same] == new[same]:
            same += 1
        up, erase = (f"\r\x1b[{len(old) - same}A", "\x1b[K") if len(old) > same else ("", "")
        output = up + "".join(f"{line}{erase}\n" for line in new[same:]) + "\x1b[J" * (len(old) > len(new))
        self._live, self._dirty = live, False
        if output:
            opening.withdraw()
            sys.stdout.write(output)
            sys.stdout.flush()

    def _animate(self) -> None:
        with suppress(OSError):  # the terminal has gone; the main thread finds that out too
            while self._busy.wait():
                time.sleep(FRAME_SECONDS)
                with self._lock:
                    if self._busy.is_set() and (self._dirty or self._status):
                        self._draw([], self._tail())
