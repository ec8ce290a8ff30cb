"""A Markdown file of facts, edited line by line so that all else in it stays as the user left it."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from core import files

PINNED, NOTES = "Pinned", "Notes"
_BULLET = re.compile(r"\s*(?:[-*+]\s+|[•◦▪‣·–—]\s*|\d{1,6}[.)]\s+|-(?=[^\W\d]))(?:\[[ xX]\]\s)?")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|(?=[^\W\d]\w*\s*$))")
_RULE = re.compile(r"[-=*_ ]+")
_DATE = re.compile(r"\s\((\d{4}-\d\d-\d\d)\)")


class Fact(NamedTuple):
    """A bullet with its continuation lines, or a line of prose (which is recalled, but not listed)."""

    text: str
    date: str
    heading: str
    pinned: bool
    bullet: bool
    start: int
    end: int

    @property
    def topical(self) -> str:
        """With the user's heading, without which "sister" under "Anna" would mean nothing."""
        topic = f"{self.heading}: " if self.heading.title() not in ("", PINNED, NOTES, "Memory") else ""
        return topic + self.text

    @property
    def line(self) -> str:
        return f"- {self.topical}" + (f" ({self.date})" if self.date else "")


class Document:
    def __init__(self, data: bytes, name: object = "memory.md") -> None:
        self._mark = b"\xef\xbb\xbf" if data.startswith(b"\xef\xbb\xbf") else b""
        self.lines = re.findall(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", files.decode(data, name))
        self._newline = "\r\n" if self.lines and self.lines[0].endswith("\r\n") else "\n"
        self._parse()

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(files.read_bytes(path) if path.exists() else b"", path)

    def __bytes__(self) -> bytes:
        return self._mark + "".join(self.lines).encode(errors="replace")

    def edit(self, remove: list[Fact], add: list[str], pin: bool = False) -> None:
        """`add` holds whole bullets. Only the lines of the facts in `remove` go."""
        for fact in sorted(remove, key=lambda fact: -fact.start):
            del self.lines[fact.start : fact.end]
        if remove and add:
            self._parse()
        if add:
            self.insert(*self._place(add, pin))
        self._parse()

    def insert(self, position: int, lines: list[str]) -> None:
        position = min(position, len(self.lines))
        if position and not self.lines[position - 1].endswith(("\n", "\r")):
            self.lines[position - 1] += self._newline
        self.lines[position:position] = [line.rstrip("\r\n") + self._newline for line in lines]

    def _place(self, bullets: list[str], pin: bool) -> tuple[int, list[str]]:
        """Under Nova's own heading, so that a fact never lands in a section of the user's about something else."""
        titles = [title.lower() for _, title in self._headings]
        wanted, end = (PINNED if pin else NOTES), len(self.lines)
        closing = [self._unclosed] if self._unclosed else []
        if wanted.lower() in titles:
            following = self._headings[titles.index(wanted.lower()) + 1 :]
            end, closing = (following[0][0], []) if following else (end, closing)
        elif pin or (titles and titles[-1] not in ("memory", "memories", "facts")):
            return end, [*closing, *[""] * bool(self.lines), f"## {wanted}", "", *bullets]
        while end and not self.lines[end - 1].strip():
            end -= 1
        after_bullet = any(fact.bullet and fact.end == end for fact in self.facts)
        return end, [*closing, *[""] * (end > 0 and not after_bullet), *bullets]

    def _parse(self) -> None:
        self.facts: list[Fact] = []
        self._headings: list[tuple[int, str]] = []
        heading, pinned_level, closer = "", 0, ""
        for number, line in enumerate(self.lines):
            if not (text := line.strip()):
                continue
            if closer:
                closer = "" if closer in text else closer
            elif (bullet := _BULLET.match(line)) and not _RULE.fullmatch(text):
                self._add(line[bullet.end() :].strip(), heading, pinned_level > 0, True, number)
            elif text.startswith(("```", "~~~", "<!--")):
                closer = "-->" if text[0] == "<" else text[:3]
                closer = "" if closer in text[3:] else closer
            elif mark := _HEADING.match(line):
                heading, level = line[mark.end() :].strip().strip("#*: "), len(mark[1])
                self._headings.append((number, heading))
                if not pinned_level or level <= pinned_level:
                    pinned_level = level if heading.lower().startswith(PINNED.lower()) else 0
            elif line[0].isspace() and self.facts and self.facts[-1].bullet and self.facts[-1].end == number:
                last = self.facts.pop()
                self._add(f"{last.text} {text}", heading, last.pinned, True, last.start, number, last.date)
            elif not _RULE.fullmatch(text):
                self._add(text, heading, pinned_level > 0, False, number)
        self._unclosed = closer

    def _add(
        self, text: str, heading: str, pinned: bool, bullet: bool, start: int, last: int = 0, date: str = ""
    ) -> None:
        if dated := _DATE.fullmatch(text[-13:]):
            text, date = text[:-13], dated[1]
        if text:
            self.facts.append(Fact(text, date, heading, pinned, bullet, start, max(start, last) + 1))


def same(text: str) -> str:
    """Two facts with the same value of this are an exact repeat."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".")
