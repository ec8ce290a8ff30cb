"""A Markdown file of facts, edited line by line so that all else in it stays as the user left it."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from core import files
from core.errors import NovaError
from core.text import shorten

PINNED, NOTES = "Pinned", "Notes"
_BULLET = re.compile(r"(\s*)(?:[-*+]\s+|[•◦▪‣·–—]\s*|\d{1,6}[.)]\s+|-(?=[^\W\d]))(?:\[([ xX])\]\s)?")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|(?=[^\W\d]\w*\s*$))")
_RULE = re.compile(r"[-=*_ ]+")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_DATE = re.compile(r"\s\((\d{4}-\d\d-\d\d)\)")
_FENCES = ("```", "~~~", "<!--")
_NO_TOPIC = re.compile(r"|pinned.*|(?:my |\w+['’]s )?(?:notes|memory|memories|facts)", re.IGNORECASE)
_APART = "<!-- -->"
_BOXES = {" ": "to do", "x": "done", "X": "done"}
MOST_LINES = 250_000
DEEPEST = 8  # bullets nested further count as being at this level


class Fact(NamedTuple):
    """A bullet with its continuation lines, or a line of prose (which is recalled, but not listed)."""

    text: str
    date: str
    heading: str
    topic: str  # the user's headings and outer bullets, without which "sister" under "Anna" means nothing
    pinned: bool
    bullet: bool
    start: int
    end: int
    has_children: bool = False

    @property
    def topical(self) -> str:
        return self.topic + self.text

    @property
    def line(self) -> str:
        return f"- {self.topical}" + (f" ({self.date})" if self.date else "")

    @property
    def key(self) -> str:
        """Two facts with the same key are one, wherever they are kept."""
        return same(self.topical)


class Heading(NamedTuple):
    start: int
    level: int
    title: str

    @property
    def novas(self) -> bool:
        """One that Nova files facts under; a deeper one of the same name belongs to the user's section."""
        return self.level <= 2 and self.title.title() in (PINNED, NOTES)


class Document:
    def __init__(self, data: bytes, name: object = "memory.md") -> None:
        self._name = name
        self._check_length(max(data.count(b"\n"), data.count(b"\r")))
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
        if remove:
            self._remove(remove)
        if add:
            self.insert(*self._place(add, pin))
            self._parse()

    def _remove(self, facts: list[Fact]) -> None:
        """Where the lines around a fact would read differently once they meet, a comment keeps them apart."""
        before, gone = self.lines, {fact.start for fact in facts}
        staying = [(fact.topical, fact.pinned) for fact in self.facts if fact.start not in gone]
        for filler in ([], [_APART + self._newline]):
            self.lines = before[:]
            for fact in sorted(facts, key=lambda fact: -fact.start):
                self.lines[fact.start : fact.end] = filler
            self._parse()
            if [(fact.topical, fact.pinned) for fact in self.facts] == staying:
                return

    def drop(self, lines: list[str]) -> list[Fact]:
        """Remove, for each of these bullets, the last fact that is the same."""
        keys = {fact.key for fact in read_lines(lines)}
        found = distinct(fact for fact in self.facts if fact.key in keys)
        self.edit(found, [])
        return found

    def put_back(self, removed: list[Any]) -> list[str]:
        """Each of `removed` is a fact's start, its lines, its `line` and `pinned`. Returns what was lacking."""
        before, present = self.lines[:], {(fact.key, fact.pinned) for fact in self.facts}
        keys = {key for key, _ in present}
        lacking = sorted(each for each in removed if read_lines([each[2]])[0].key not in keys)
        wanted = present | {(read_lines([line])[0].key, pinned) for _, _, line, pinned in lacking}
        for start, lines, _, _ in lacking:
            self.insert(start, lines)
        self._parse()
        # If the file was edited since, the old places may mean something else.
        if {(fact.key, fact.pinned) for fact in self.facts} != wanted:
            self.lines = before
            self._parse()
            for pin in (False, True):
                self.edit([], [line for _, _, line, pinned in lacking if pinned == pin], pin)
        return [line for _, _, line, _ in lacking]

    def insert(self, position: int, lines: list[str]) -> None:
        self._check_length(len(self.lines) + len(lines))
        position = min(position, len(self.lines))
        if position and not self.lines[position - 1].endswith(("\n", "\r")):
            self.lines[position - 1] += self._newline
        self.lines[position:position] = [line.rstrip("\r\n") + self._newline for line in lines]

    def _check_length(self, lines: int) -> None:
        if lines > MOST_LINES:
            raise NovaError(
                f"{self._name} is at its limit of {MOST_LINES:,} lines. Move some to another file."
            )

    def _place(self, bullets: list[str], pin: bool) -> tuple[int, list[str]]:
        """Under Nova's own heading, so that a fact never lands in a section of the user's about something else."""
        wanted, end = (PINNED if pin else NOTES), len(self.lines)
        closing = [self._unclosed] if self._unclosed else []
        own = [at for at, each in enumerate(self._headings) if each.novas and each.title.title() == wanted]
        if own and own[0] + 1 < len(self._headings):
            end, closing = self._headings[own[0] + 1].start, []
        elif not own and (pin or any(self._section(self._open))):
            return end, [*closing, *[""] * bool(self.lines), f"## {wanted}", "", *bullets]
        underlines = {heading.start + 1 for heading in self._headings}
        while end and (
            not (last := self.lines[end - 1].strip())
            or (_UNDERLINE.fullmatch(last) and not closing and end - 1 not in underlines and self.facts)
        ):
            end -= 1
        after_bullet = any(fact.bullet and fact.end == end for fact in self.facts)
        return end, [*closing, *[""] * (end > 0 and not after_bullet), *bullets]

    def _parse(self) -> None:
        self.facts: list[Fact] = []
        self._headings: list[Heading] = []
        self._open: list[Heading] = []  # the headings that the current line stands under
        outer: list[tuple[int, int]] = []  # the indent of each bullet that it may stand under, and its fact
        title, topic, pinned, closer, end = "", "", False, "", 0
        for number, line in enumerate(self.lines):
            if number < end or not (text := line.strip()):
                continue
            end = number + 1
            if closer:
                closer = "" if closer in text else closer
            elif (bullet := _BULLET.match(line)) and not _RULE.fullmatch(text):
                while self._continues(end):
                    end += 1
                text, date = _dated([line[bullet.end() :], *self.lines[number + 1 : end]])
                indent = len(bullet[1].expandtabs(4))
                while outer and (outer[-1][0] + 2 > indent or len(outer) >= DEEPEST):
                    outer.pop()
                if text:
                    under = self._adopt(outer[-1][1]) if outer else topic
                    under += f"{_BOXES[bullet[2]]}: " if bullet[2] else ""
                    outer.append((indent, len(self.facts)))
                    self.facts.append(Fact(text, date, title, under, pinned, True, number, end))
            elif text.startswith(_FENCES):
                closer = "-->" if text[0] == "<" else text[:3]
                closer = "" if closer in text[3:] else closer
            elif heading := self._heading(number):
                self._headings.append(heading)
                above = [each for each in self._open if each.level < heading.level and not heading.novas]
                self._open, outer, title = [*above, heading], [], heading.title
                topic, pinned = self._section(self._open)
            elif not _RULE.fullmatch(text):
                outer = outer if line[0].isspace() else []
                self.facts.append(Fact(*_dated([text]), title, topic, pinned, False, number, end))
        self._unclosed = closer

    def _continues(self, number: int) -> bool:
        if number >= len(self.lines) or not (line := self.lines[number])[0].isspace() or line.isspace():
            return False
        return not (_BULLET.match(line) or _HEADING.match(line) or line.lstrip().startswith(_FENCES))

    def _heading(self, number: int) -> Heading | None:
        line, below = self.lines[number], "".join(self.lines[number + 1 : number + 2]).strip()
        if mark := _HEADING.match(line):
            return Heading(number, len(mark[1]), line[mark.end() :].strip().strip("#*: "))
        # A remark with a rule under it is still a remark, unless a list follows.
        if _UNDERLINE.fullmatch(below) and not line[0].isspace() and line.rstrip()[-1] not in ".!?-=":
            following = next((each for each in self.lines[number + 2 : number + 5] if each.strip()), "")
            listing = _BULLET.match(following) or following.startswith(_APART)
            if _RULE.fullmatch(following.strip()) or not (below[0] == "=" or listing):
                return None
            return Heading(number, 1 if below[0] == "=" else 2, line.strip().strip("*: "))
        return None

    def _adopt(self, position: int) -> str:
        """The topic for a bullet under the fact at `position`."""
        parent = self.facts[position] = self.facts[position]._replace(has_children=True)
        return f"{parent.topic}{shorten(parent.text, 80).rstrip(':')}: "

    @staticmethod
    def _section(headings: list[Heading]) -> tuple[str, bool]:
        """The topic of what stands under these headings, and whether it is pinned."""
        titles = [shorten(each.title, 80) for each in headings]
        topic = "".join(f"{title}: " for title in titles if not _NO_TOPIC.fullmatch(title))
        return topic, any(title.lower().startswith(PINNED.lower()) for title in titles)


def _dated(lines: list[str]) -> tuple[str, str]:
    """The text of a fact's lines, less any comment at their ends, and its date."""
    texts, date = [], ""
    for line in lines:
        if (text := line.strip()).endswith("-->"):
            text = text.partition("<!--")[0].rstrip()
        if dated := _DATE.fullmatch(text[-13:]):
            text, date = text[:-13], dated[1]
        texts.append(text)
    return " ".join(texts).strip(), date


def read_lines(lines: list[str]) -> list[Fact]:
    return Document("\n".join(line.strip() for line in lines).encode(errors="replace")).facts


def distinct(facts: Iterable[Fact]) -> list[Fact]:
    """Of facts that are one, the last."""
    return list({fact.key: fact for fact in facts}.values())


def same(text: str) -> str:
    """Two facts with the same value of this are an exact repeat."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".")
