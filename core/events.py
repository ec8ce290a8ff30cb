"""The seam between Nova and whoever drives it: events go out, answers come back."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

Risk = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class Text:
    """The next piece of a streamed reply, or a tool's result that is the whole reply."""

    text: str
    markdown: bool = True


@dataclass(frozen=True)
class Status:
    """What Nova is waiting for. It stands until the next event."""

    text: str


@dataclass(frozen=True)
class Notice:
    """One line for the user that is not part of the answer."""

    text: str
    warning: bool = False
    once: bool = False  # not worth repeating while Nova runs


@dataclass(frozen=True)
class Called:
    """A tool call has ended."""

    name: str
    arguments: dict[str, object]
    ok: bool
    result: str


@dataclass(frozen=True)
class Card:
    """A request for the user's consent."""

    kind: str
    subject: str
    title: str
    question: str
    risk: Risk = "low"
    rows: list[tuple[str, str]] = field(default_factory=list)
    body: str = ""
    syntax: str = "python"
    # Hash of exactly what a yes allows, so that a late yes cannot cover something else.
    binds: str = ""
    # What "always" would allow; empty where that answer is not on offer.
    always: str = ""
    revisable: bool = False
    bulk: bool = False


@dataclass(frozen=True)
class Answer:
    """The user's reply to a card. `wish` is what they want changed instead."""

    yes: bool = False
    always: bool = False
    wish: str = ""

    @property
    def outcome(self) -> str:
        if self.yes:
            return "always" if self.always else "approved"
        return "revise" if self.wish else "skipped"


Event = Text | Status | Notice | Called


class Frontend(Protocol):
    """The REPL, a pipe, a timer or a test."""

    def emit(self, event: Event) -> None: ...

    def ask(self, card: Card) -> Answer | None:
        """Return None when nobody is there to answer."""

    def ask_secret(self, name: str) -> str:
        """Return an empty string when nobody is there to answer."""
