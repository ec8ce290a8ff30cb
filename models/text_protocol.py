"""Tool calls as plain text, for models without working function calls."""

import json
import re
from collections.abc import Sequence
from itertools import groupby

from core.files import Json
from models import faults, history, loose_json
from models.reader import Reader
from models.types import Call, Declaration, End, Message, Request, Stream, new_call_id

OPEN, CLOSE, FENCE, FENCED = "<tool_call>", "</tool_call>", "```", "```tool_call"

_INSTRUCTIONS = f"""\
Answer in plain words when you can. Only when you need a tool, reply with a line like this, and stop:
{OPEN}{{"name": "tool_name", "arguments": {{"parameter": "value"}}}}{CLOSE}
Its result comes in the next message; never write a result yourself. Give file names as I did.
Tools:
"""
# Without these, a small model answers a result by making the same call again, and a failure with a guess.
_AFTER_RESULT = (
    "Tell me the answer in plain words, with the exact result, unless you need another tool first."
)
_AFTER_FAILURE = (
    'Do not guess the answer. Unless I declined this, correct the call or say "I need a new tool for this."'
)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


def rewrite(request: Request) -> Request:
    """The same request with no declarations, calls or results but those written into its text."""
    system = request.system
    if request.tools:
        system = f"{system}\n\n{_INSTRUCTIONS}".lstrip() + "\n".join(map(_describe, request.tools))
    messages: list[Message] = []
    for role, group in groupby(request.messages, lambda message: message.role):
        said = list(group)
        messages += map(_as_text, said)
        if role == "tool":
            messages.append(Message("user", _AFTER_RESULT if said[-1].ok else _AFTER_FAILURE))
    return Request(system, history.merged(messages), think=request.think)


def _describe(tool: Declaration) -> str:
    parameters = []
    for name, schema in tool.parameters.get("properties", {}).items():
        rest = dict(schema) if isinstance(schema, dict) else {}
        mark = "" if name in tool.parameters.get("required", ()) else "?"
        kind = rest.pop("type", "any")
        parameters.append(
            f"{name}{mark}: {kind} {json.dumps(rest, ensure_ascii=False) if rest else ''}".strip()
        )
    return f"- {tool.name}({', '.join(parameters)}): {' '.join(tool.description.split())}"


def _as_text(message: Message) -> Message:
    if message.role == "tool":
        # A tool's output must not be able to close its own result and speak as the user.
        text = re.sub(r"<(?=/?tool_(call|result)>)", "&lt;", message.text)
        verb = "returned" if message.ok else "failed"
        return Message("user", f"<tool_result>{message.name} {verb}: {text}</tool_result>")
    calls = [
        json.dumps({"name": c.name, "arguments": c.arguments}, ensure_ascii=False) for c in message.calls
    ]
    return Message(message.role, "\n".join([message.text, *(OPEN + call + CLOSE for call in calls)]).strip())


def parse(pieces: Stream, offered: Sequence[str] = ()) -> Stream:
    """Pass prose on as it comes and turn markup into calls. What follows the calls is invented: drop it."""
    reader = Reader(pieces)
    lead = _take_fence(reader) + reader.span(r"\s")
    source = _take_object(reader)
    value = _read(source, reader) or {}
    if _is_untagged_call(value, offered):
        yield _call(source, reader)
    else:
        reader.unread(lead + source)
        yield from _prose(reader)
    while _at_call(reader):
        reader.span(r"[\s\[]")
        _take_fence(reader)
        # Some models put the name before the object.
        name = reader.span(r"[\w-]")
        reader.span(r"[\s(:]")
        yield _call(_take_object(reader), reader, name)
        reader.span(r"[\s,]")
        while source := _take_object(reader):
            yield _call(source, reader)
            reader.span(r"[\s,]")
    yield from reader.rest


def _is_untagged_call(value: Json, offered: Sequence[str]) -> bool:
    """An answer may be JSON with a name in it too, so a tool that is not on offer takes the exact form."""
    arguments = [value[key] for key in _ARGUMENT_KEYS if key in value]
    exact = len(value) == 2 and "name" in value and all(isinstance(each, dict) for each in arguments)
    return bool(arguments) and (exact or value.get("name") in offered)


def _prose(reader: Reader) -> Stream:
    """Text up to the first call, which is left unread."""
    in_code, text = False, ""
    while char := reader.char():
        if char not in "<`":
            text += char
        elif char == "`" and (quoted := reader.take(f"{OPEN}`", f"{CLOSE}`")):
            text += char + quoted
        else:
            reader.unread(char)
            fence = reader.take(FENCE) if in_code else _take_fence(reader)
            if fence.startswith(FENCED) or (not (in_code and fence) and reader.take(OPEN)):
                reader.unread(OPEN)
                break
            in_code ^= bool(fence)
            if fence or not reader.take(CLOSE, "<tool_result>", "</tool_result>"):
                text += fence or reader.char()
        if text and not reader.buffered:
            yield text
            text = ""
    yield text


def _at_call(reader: Reader) -> bool:
    while not reader.take(OPEN, FENCED):
        if not (reader.span(r"[\s\])}]") or reader.take(CLOSE) or _take_fence(reader)):
            return False
    return True


def _take_fence(reader: Reader) -> str:
    return FENCE + reader.span(r"\w") + reader.span(r"\s") if reader.take(FENCE) else ""


def _take_object(reader: Reader) -> str:
    """From an opening brace to the one that closes it, or to the tag or fence where that was due."""
    chars = [reader.take("{")]
    depth, quote = len(chars[0]), ""
    while depth and (char := reader.char()):
        if quote:
            quote = "" if char == quote else quote
            char += reader.char() if char == "\\" else ""
        elif char in "<`":
            reader.unread(char)
            break
        elif char in "\"'":
            quote = char
        else:
            depth += (char == "{") - (char == "}")
        chars.append(char)
    return "".join(chars)


def _read(source: str, reader: Reader) -> Json | None:
    # A forgotten last brace is supplied, but not where the reply was cut off: more was to come.
    cut_off = any(isinstance(piece, End) and piece.cut_off for piece in reader.rest)
    value = loose_json.read_object(source)
    return loose_json.read_object(source + "}") if value is None and not cut_off else value


def _call(source: str, reader: Reader, name: str = "") -> Call:
    value = _read(source, reader)
    arguments: object
    if value is None:
        found = re.search(r"""name["']?\s*+:\s*+["']([^"']{1,128})["']""", source)
        name, arguments = name or (found[1] if found else ""), "unreadable"
    elif name and value.get("name") != name:
        arguments = value
    else:
        value = value["function"] if isinstance(value.get("function"), dict) else value
        name = value.pop("name", "") or value.pop("tool", "")
        arguments = next((value[key] for key in _ARGUMENT_KEYS if key in value), value)
    if not isinstance(name, str) or not name.strip():
        raise faults.from_finish("MALFORMED_FUNCTION_CALL")
    return loose_json.with_arguments(Call(new_call_id(), history.encodable(name.strip()), {}), arguments)
