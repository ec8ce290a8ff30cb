"""Looking ahead in a streamed reply, whose tags may be split across pieces."""

import re
from collections import deque

from models.types import Piece, Stream

_THOUGHT_TAGS = ("<think>", "<thinking>", "<thought>")


class Reader:
    """A stream's text, by the character or by the piece. Calls and the end are put by in `rest`."""

    def __init__(self, pieces: Stream) -> None:
        self.rest: list[Piece] = []
        self._pieces = pieces
        self._ahead: deque[str] = deque()

    @property
    def buffered(self) -> bool:
        return bool(self._ahead)

    def piece(self) -> str:
        """Whatever text has arrived, waiting only if none has; empty at the end."""
        text = "".join(self._ahead)
        self._ahead.clear()
        while not text and (piece := next(self._pieces, None)) is not None:
            if isinstance(piece, str):
                text = piece
            else:
                self.rest.append(piece)
        return text

    def char(self) -> str:
        if not self._ahead:
            self._ahead.extend(self.piece())
        return self._ahead.popleft() if self._ahead else ""

    def unread(self, text: str) -> None:
        self._ahead.extendleft(reversed(text))

    def take(self, *options: str) -> str:
        """Read the first option that comes next, if any, looking no further ahead than it must."""
        for option in options:
            seen = ""
            while seen != option and option.startswith(seen) and (char := self.char()):
                seen += char
            if seen == option:
                return option
            self.unread(seen)
        return ""

    def span(self, pattern: str) -> str:
        """Read characters for as long as each matches."""
        chars = []
        while (char := self.char()) and re.match(pattern, char):
            chars.append(char)
        self.unread(char)
        return "".join(chars)


def without_thoughts(pieces: Stream) -> Stream:
    """Drop the thoughts that open a reply. Later on, such a tag is something the reply talks about."""
    reader = Reader(pieces)
    reader.span(r"\s")
    while tag := reader.take(*_THOUGHT_TAGS):
        while not reader.take(f"</{tag[1:]}") and reader.char():
            pass
        reader.span(r"\s")
    yield from iter(reader.piece, "")
    yield from reader.rest
