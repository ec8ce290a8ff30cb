"""The frontend for pipes, `-p` and subcommands: plain lines, with only the answer on stdout."""

import sys

from core.events import Answer, Called, Card, Event, Notice, Text
from core.text import clean, shorten, visible


def call_line(event: Called, width: int) -> str:
    arguments = ", ".join(f"{name}={shorten(str(value), 60)}" for name, value in event.arguments.items())
    call = shorten(f"{event.name}({arguments})", max(20, width * 2 // 3))
    return visible(f"· {call}" if event.ok else f"✗ {call}: {shorten(clean(event.result), 200)}")


class Plain:
    def __init__(self, interactive: bool) -> None:
        self.interactive = interactive
        self._said = ""  # streamed text, which may turn out not to be the answer
        self._seen: set[str] = set()

    def emit(self, event: Event) -> None:
        if isinstance(event, Text):
            self._said += event.text
        elif isinstance(event, Called):
            self.aside(f"{self._said.strip()}\n{call_line(event, 120)}".strip())
        elif isinstance(event, Notice) and self.is_news(event):
            self.aside(event.text)

    def is_news(self, notice: Notice) -> bool:
        known = notice.text in self._seen
        if notice.once:
            self._seen.add(notice.text)
        return not known

    def aside(self, text: str) -> None:
        self._said = ""
        print(clean(text), file=sys.stderr, flush=True)

    def error(self, text: str) -> None:
        self.aside(text)

    def show(self, text: str) -> None:
        """What a command has to say."""
        print(clean(text), flush=True)

    def answer(self, text: str) -> None:
        """A turn's answer. A frontend that streams has shown it already."""
        self._said = ""
        self.show(text.rstrip("\n"))

    def rest(self) -> None:
        """Nothing is being waited for any more."""

    def ask(self, card: Card) -> Answer | None:
        if not self.interactive:
            return None
        from terminal import cards

        self.rest()
        return cards.ask(card)

    def ask_secret(self, name: str) -> str:
        if not self.interactive:
            return ""
        from terminal import keyboard

        self.rest()
        return keyboard.read_line(f"{name} (hidden; saved in .env; Enter cancels): ", hidden=True)
