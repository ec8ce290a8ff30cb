"""What passes between Nova and a model, whoever serves it."""

import os
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from core.errors import NovaError


@dataclass
class Call:
    """A model's request to run a tool. `id` is never empty, and unique in its conversation."""

    id: str
    name: str
    arguments: dict[str, Any]
    # Why the arguments could not be read; such a call is answered with this error.
    malformed: str = ""
    # What the provider needs back with the call, such as a thought signature. Plain JSON.
    echo: dict[str, Any] = field(default_factory=dict)


@dataclass
class Message:
    """One step of a conversation. A `tool` message answers the call `call_id` of the tool `name`."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    model: str = ""
    call_id: str = ""
    name: str = ""
    ok: bool = True


@dataclass(frozen=True)
class Declaration:
    """A tool as a model sees it. `parameters` is a JSON Schema object."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[Declaration] = ()
    # Thinking is worth its time for writing code, and not for chat.
    think: bool = False


@dataclass
class Reply:
    """A finished reply. `cut_off` means that the model ran out of output tokens."""

    message: Message
    tokens_in: int = 0
    tokens_out: int = 0
    cut_off: bool = False


@dataclass(frozen=True)
class End:
    """The last piece of a stream. A count is 0 where the server gave none."""

    tokens_in: int = 0
    tokens_out: int = 0
    cut_off: bool = False


Piece = str | Call | End
Stream = Generator[Piece, None, None]


class ModelError(NovaError):
    """No model gave a usable reply."""


class NoModel(ModelError):
    """No listed model has the key or program that it needs."""


def count_tokens(text: str) -> int:
    """A deliberately high estimate: three bytes to a token, and a whole one for each digit, comma or line."""
    single = sum(map(text.count, "0123456789,\n"))
    return (len(text.encode(errors="replace")) + 2 * single) // 3 + 1


def new_call_id() -> str:
    """Nine letters and digits, which is the one form that every provider takes."""
    return os.urandom(5).hex()[:9]
