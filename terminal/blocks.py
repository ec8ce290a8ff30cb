"""Splitting streamed Markdown into blocks that are finished and a short tail that is not."""

import re
from dataclasses import dataclass

LONGEST_TAIL = 1500
LONGEST_TABLE = 8000
LONGEST_LIST = 300
CODE_LINES = 20
_FENCE = re.compile(r"\s*(```+|~~~+)([^`]*)")
_ITEM = re.compile(r"([-*+]|\d{1,9}[.)]) ")


@dataclass
class Block:
    text: str
    language: str | None = None  # None for Markdown
    joined: bool = False  # it goes on from the block before, with no blank line


class Blocks:
    """Only the tail is ever drawn twice, and the tail is bounded, so a piece costs the same however long the reply."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._fence, self._indent = "", 0
        self._language: str | None = None
        self._joined = False
        self._size = 0

    def feed(self, text: str) -> list[Block]:
        *whole, self._partial = (self._partial + text).split("\n")
        done = [block for line in whole for block in self._take(line)]
        while len(self._partial) > LONGEST_TAIL:
            cut = self._partial.rfind(" ", 1, LONGEST_TAIL) + 1 or LONGEST_TAIL
            self._lines.append(self._partial[:cut])
            self._partial = self._partial[cut:]
            done += self._flush(joined=True)
        return done

    @property
    def tail(self) -> Block:
        return Block("\n".join([*self._lines, self._partial]).rstrip("\n"), self._language, self._joined)

    def finish(self) -> list[Block]:
        return self.feed("\n" if self._partial else "") + self._flush()

    def _take(self, line: str) -> list[Block]:
        fence, done = _FENCE.fullmatch(line), []
        if self._fence and fence and fence[1].startswith(self._fence) and not fence[2].strip():
            done = self._flush()
            self._fence, self._language = "", None
            return done
        if self._fence:
            line = line[min(self._indent, len(line) - len(line.lstrip(" "))) :]
            if len(self._lines) >= CODE_LINES:
                done = self._flush(joined=True)
        elif fence:
            done = self._flush()
            self._fence, self._indent = fence[1], fence.start(1)
            self._language = fence[2].strip().partition(" ")[0]
            return done
        elif self._lines and not self._lines[-1].strip() and line[:1].strip():
            done = self._flush()
        elif self._size > _longest_before(line):
            header = self._lines[:2] if line.startswith("|") and self._lines[0].startswith("|") else []
            done = self._flush(joined=True)
            self._lines = header
        self._lines.append(line)
        self._size += len(line) + 1
        return done

    def _flush(self, joined: bool = False) -> list[Block]:
        block = Block("\n".join(self._lines), self._language, self._joined)
        self._lines, self._size, self._joined = [], 0, joined
        return [block] if block.text.strip() else []


def _longest_before(line: str) -> int:
    """A list can be parted at any item, and a table only by repeating its header."""
    return LONGEST_TABLE if line.startswith("|") else LONGEST_LIST if _ITEM.match(line) else LONGEST_TAIL
