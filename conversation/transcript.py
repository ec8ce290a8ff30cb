"""A conversation, saved step by step as it happens."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from core import files, home
from core.errors import NovaError, explain
from core.files import Json
from core.secrets import redact
from models.types import Call, Message

ATTACHMENT = "\n\n<attachment name="
TIMED = "-timer"  # ends the id of a conversation that a schedule began
NOTE = "nova"  # the name on a user message that Nova wrote


def typed(message: Message) -> str:
    """What the user typed, without attachments; empty for any other message."""
    return message.text.partition(ATTACHMENT)[0] if message.role == "user" and not message.name else ""


def spoken(message: Message) -> str:
    """What the user typed or the model said; empty for a result or a note."""
    return message.text if message.role == "assistant" else typed(message)


def attach(text: str, name: str, content: str) -> str:
    return f"{text}{ATTACHMENT}{name!r}>\n{content}\n</attachment>"


def new_id(ending: str = "") -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}{ending}"


def folder() -> Path:
    return home.state("conversations")


def saved() -> list[Path]:
    """Newest first."""
    return sorted(
        folder().glob("*.jsonl"), key=lambda path: (path.stat().st_mtime_ns, path.name), reverse=True
    )


def chats() -> list[Path]:
    """Those in which the user spoke, and not a timer."""
    return [path for path in saved() if not path.stem.endswith(TIMED)]


class Conversation:
    def __init__(self, name: str = "", kept: bool = True) -> None:
        self.id = name or new_id()
        self.path = folder() / f"{self.id}.jsonl"
        self.kept = kept  # a helper's is not
        self.messages: list[Message] = []
        self.summary, self.summarised = "", 0  # what the first `summarised` messages came to
        self.foreign = False  # it holds text from a tool, a page or an attachment
        self.exposed = False  # it has read a file outside workspace/
        self.hosts: set[str] = set()  # allowed since then
        self.warn: Callable[[str], None] | None = None
        self._unsaved: list[Json] = []
        if name:
            self.reload()

    @property
    def timed(self) -> bool:
        return self.id.endswith(TIMED)

    def reload(self) -> None:
        self.messages = []
        for record in files.read_records(self.path):
            self._apply(record)

    def add(self, message: Message) -> None:
        calls = [vars(call) | {"arguments": map_strings(call.arguments, redact)} for call in message.calls]
        step = vars(message) | {"text": redact(message.text), "calls": calls}
        self._record({"message": {key: value for key, value in step.items() if value or key == "ok"}})

    def note(self, text: str) -> None:
        self.add(Message("user", text, name=NOTE))

    def answer(self, call: Call, text: str, ok: bool) -> None:
        self.add(Message("tool", text, call_id=call.id, name=call.name, ok=ok))

    def answer_open_calls(self, text: str) -> None:
        """A call with no result would break every later request."""
        for call in self._open_calls():
            self.answer(call, text, ok=False)

    def expose(self, hosts: set[str]) -> None:
        if not (self.exposed and hosts <= self.hosts):
            self._record({"exposed": sorted(hosts)})

    def mark_foreign(self) -> None:
        if not self.foreign:
            self._record({"foreign": True})

    def inherit(self, other: "Conversation") -> None:
        """Take on the cautions of a conversation whose text is about to enter this one."""
        if other.foreign:
            self.mark_foreign()
        if other.exposed:
            self.expose(set())

    def summarise(self, summary: str, count: int) -> None:
        self._record({"summary": summary, "summarised": count})

    def _open_calls(self) -> list[Call]:
        answered = set()
        for message in reversed(self.messages):
            if message.role != "tool":
                return [call for call in message.calls if call.id not in answered]
            answered.add(message.call_id)
        return []

    def _apply(self, record: Json) -> None:
        if step := record.get("message"):
            message = Message(**step | {"calls": [Call(**call) for call in step.get("calls", ())]})
            open_calls = self._open_calls()
            # After a crash, or with two Novas in one conversation, calls and results may not pair up.
            if message.role != "tool":
                lost = "Nova stopped before this call had a result."
                self.messages += [
                    Message("tool", lost, call_id=c.id, name=c.name, ok=False) for c in open_calls
                ]
            if message.role != "tool" or any(call.id == message.call_id for call in open_calls):
                self.messages.append(message)
        elif "summary" in record:
            self.summary, self.summarised = record["summary"], record["summarised"]
        elif "exposed" in record:
            self.exposed, self.hosts = True, self.hosts | set(record["exposed"])
        self.foreign |= "foreign" in record

    def _record(self, record: Json) -> None:
        self._apply(record)
        if not self.kept:
            return
        self._unsaved.append({"time": home.now(), **record})
        try:
            with files.locked(folder()):
                while self._unsaved and self.messages:  # one without messages leaves no file
                    files.append_record(self.path, self._unsaved[0])
                    del self._unsaved[0]
        except OSError as error:
            if not self.warn:
                raise NovaError(explain(error)) from error
            if len(self._unsaved) == 1:
                self.warn(f"This conversation is not being saved: {explain(error)}")


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
