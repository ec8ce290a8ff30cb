"""Putting a history, whoever made it, into the shape that the strictest provider takes."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from models.types import Call, Declaration, Message, Request, count_tokens


def encodable(text: str) -> str:
    """Without lone surrogates, which an undecodable file name or a half-sent emoji leaves behind."""
    return text.encode(errors="replace").decode()


def tidy(request: Request, author: str) -> Request:
    """Turns alternate, open and close on the user's side, and each call is followed by its result.

    Only messages by the model `author` keep their echoes, which no other accepts.
    """
    messages: list[Message] = []
    for index, message in enumerate(request.messages):
        if message.role == "tool":
            continue
        own = bool(author) and message.model == author
        calls = [_tidy_call(call, own) for call in message.calls]
        text = encodable(message.text) if message.text.strip() else ""
        if text or calls:
            messages.append(Message(message.role, text, calls))
        for call in calls:
            messages.append(_result(call, request, index + 1))
    if not messages or messages[0].role != "user":
        messages.insert(0, Message("user", "(The conversation continues.)"))
    if messages[-1].role == "assistant":
        messages.append(Message("user", "Continue."))
    tools = [Declaration(t.name, encodable(t.description), _encodable(t.parameters)) for t in request.tools]
    return Request(encodable(request.system), merged(messages), tools, request.think)


def merged(messages: Iterable[Message]) -> list[Message]:
    result: list[Message] = []
    for message in messages:
        if result and result[-1].role == message.role != "tool":
            message = replace(message, text="\n\n".join(filter(None, [result.pop().text, message.text])))
        result.append(message)
    return result


def estimate(request: Request) -> int:
    texts = [request.system, *(message.text for message in request.messages)]
    texts += [f"{call.name}{call.arguments}" for message in request.messages for call in message.calls]
    texts += [f"{tool.name}{tool.description}{tool.parameters}" for tool in request.tools]
    return sum(map(count_tokens, texts))


def _tidy_call(call: Call, own: bool) -> Call:
    name = call.name
    # A model may invent any name, and it comes back in the history. A signed call must stay as it was.
    if not (own and "signature" in call.echo) and not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.A):
        name = "_" + re.sub(r"[^\w-]", "_", name, flags=re.A)[:63]
    return Call(call.id, name, _encodable(call.arguments), echo=call.echo if own else {})


def _result(call: Call, request: Request, start: int) -> Message:
    for index in range(start, len(request.messages)):
        if (found := request.messages[index]).role == "tool" and found.call_id == call.id:
            return replace(found, text=encodable(found.text), name=call.name)
    return Message("tool", "The call was not run.", call_id=call.id, name=call.name, ok=False)


def _encodable(value: dict[str, object]) -> dict[str, object]:
    return dict(json.loads(encodable(json.dumps(value, ensure_ascii=False, default=str)), parse_constant=str))
