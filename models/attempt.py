"""One request to one model, from the history to a finished reply or a fault."""

import sys
from collections.abc import Callable, Collection
from contextlib import closing

from core.events import Event, Text
from models import faults, history, reader, text_protocol
from models.providers import SELF_HOSTED, Model
from models.types import Call, End, Message, Reply, Request, Stream, count_tokens

NO_THINKING = "no_thinking"
"""The quirk of refusing the thinking setting."""

TEXT = "text"
"""The quirk of needing the text protocol."""

UNSIGNED = "unsigned"
"""The quirk of refusing its own signatures, as happens after a change of key."""

MAX_CHARACTERS = 400_000
MAX_CALLS = 100
SHORTEST_LOOP, LONGEST_LOOP = 200, 1200  # characters, of four rounds or more


def run(
    model: Model, request: Request, quirks: Collection[str], emit: Callable[[Event], None], stream: bool
) -> Reply:
    if not (model.key.isascii() and model.key.isprintable()):
        raise faults.bad_key(model)
    as_text = TEXT in quirks and uses_tools(request)
    offered, request = [tool.name for tool in request.tools], prepare(model, request, quirks)
    # Ollama would drop the start of such a request unasked, and Gemma's quota would never admit it.
    # The estimate runs high, hence the margin.
    estimate = history.estimate(request)
    if (model.gemma or model.provider == "ollama") and estimate * 0.75 > model.input_limit:
        raise faults.too_long(model)

    message, texts, end = Message("assistant", model=model.name), [], End()
    with closing(_open(model, request, NO_THINKING not in quirks, emit)) as source:
        pieces = reader.without_thoughts(_bounded(source))
        pieces = _until_it_loops(pieces) if model.provider in SELF_HOSTED else pieces
        for piece in text_protocol.parse(pieces, offered) if as_text else pieces:
            if isinstance(piece, End):
                end = piece
            elif isinstance(piece, Call):
                message.calls.append(piece)
                if len(message.calls) > MAX_CALLS:
                    raise faults.endless()
            elif piece:
                texts.append(history.encodable(piece))
                if stream:
                    emit(Text(texts[-1]))
    message.text = "".join(texts)
    if not message.text.strip() and not message.calls:
        cause = "ran out of tokens before it answered" if end.cut_off else "sent an empty reply"
        raise faults.Fault("empty", cause, "Ask again in other words.")
    written = count_tokens(message.text + "".join(f"{call.name}{call.arguments}" for call in message.calls))
    return Reply(message, end.tokens_in or estimate, end.tokens_out or written, end.cut_off)


def prepare(model: Model, request: Request, quirks: Collection[str]) -> Request:
    request = history.tidy(request, "" if UNSIGNED in quirks else model.name)
    return text_protocol.rewrite(request) if TEXT in quirks and uses_tools(request) else request


def uses_tools(request: Request) -> bool:
    return bool(request.tools) or any(message.calls for message in request.messages)


def warm(model: Model) -> None:
    if model.provider == "google":
        from models import gemini

        gemini.warm(model)
    else:
        from models import openai_compat, transport  # noqa: F401

        transport.client(model.url or "http://127.0.0.1")


def drop_connections() -> None:
    """For after Ctrl-C, which can leave an HTTP client's pool locked, or its connections taken for good."""
    if transport := sys.modules.get("models.transport"):
        transport.client.cache_clear()


def _open(model: Model, request: Request, set_thinking: bool, emit: Callable[[Event], None]) -> Stream:
    # Imported here, because the SDK alone takes half a second.
    if model.provider == "google":
        from models import gemini

        return gemini.stream(model, request, set_thinking)
    from models import openai_compat

    url, key = model.url, model.key
    if model.provider == "local":
        from models import local

        url, key = local.serve(model, emit)
    return openai_compat.stream(model, request, set_thinking, url, key)


def _bounded(pieces: Stream) -> Stream:
    size = 0
    for piece in pieces:
        size += len(piece) if isinstance(piece, str) else 1000
        if size > MAX_CHARACTERS:
            raise faults.endless()
        yield piece


def _until_it_loops(pieces: Stream) -> Stream:
    """A small model that has begun to repeat itself goes on for many minutes."""
    tail = ""
    for piece in pieces:
        yield piece
        if isinstance(piece, str) and len(tail := (tail + piece)[-LONGEST_LOOP:]) >= SHORTEST_LOOP:
            period = len(tail) - 40 - tail.rfind(tail[-40:], 0, -1)
            span = max(SHORTEST_LOOP, 4 * period)
            if span <= len(tail) and tail[-span:-period] == tail[period - span :]:
                yield End(cut_off=True)
                return
