"""Every server that speaks OpenAI's chat completions: OpenAI, Ollama, OpenRouter, Anthropic, llama.cpp."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx2

from core.files import Json
from models import faults, loose_json, transport
from models.providers import SELF_HOSTED, Model
from models.types import Call, End, Message, Request, Stream, new_call_id

_FINISHED = {"stop", "tool_calls", "function_call", "length", "eos", "end_turn"}


@dataclass
class _Fragments:
    """A call that is still arriving."""

    index: object
    echo: Json
    name: str = ""
    arguments: list[str] = field(default_factory=list)


def stream(model: Model, request: Request, set_thinking: bool, url: str, key: str) -> Stream:
    body = _body(model, request, set_thinking)
    with _post(model, url, key, "chat/completions", body, model.timeout) as response:
        yield from _read(model, response)


def embed(model: Model, texts: list[str], timeout: float) -> list[list[float]]:
    body = {"model": model.id, "input": texts}
    with _post(model, model.url, model.key, "embeddings", body, timeout) as response:
        rows = sorted(json.loads(response.read())["data"], key=lambda row: row.get("index", 0))
        return [list(map(float, row["embedding"])) for row in rows]


@contextmanager
def _post(
    model: Model, url: str, key: str, path: str, body: Json, timeout: float
) -> Iterator[httpx2.Response]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with (
        transport.explained(model, timeout),
        transport.client(url).stream(
            "POST", f"{url}/{path}", json=body, headers=headers, timeout=timeout
        ) as response,
    ):
        if response.status_code != 200:
            response.read()
            error = loose_json.read_object(response.text[:20_000]) or response.text[:2000]
            raise faults.from_error(
                model, response.status_code, error, response.headers.get("retry-after", "")
            )
        yield response


def _body(model: Model, request: Request, set_thinking: bool) -> Json:
    ids = {call.id: call.echo.get("id", call.id) for message in request.messages for call in message.calls}
    system = [{"role": "system", "content": request.system}] if request.system else []
    body: Json = {
        "model": model.id,
        "messages": system + [_message(message, ids) for message in request.messages],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    if model.provider in SELF_HOSTED:
        # Left unsaid, this is 0.8 or 1, at which a small model wanders off the form that it was shown.
        body["temperature"] = 0.2
    if model.provider == "local":
        # A small model that falls into a loop would go on until its context is full.
        body["max_tokens"] = 4096 if request.think else 2048
    if set_thinking and not request.think:
        if model.provider == "ollama":
            body["reasoning_effort"] = "none"
        elif model.provider == "local":
            body["chat_template_kwargs"] = {"enable_thinking": False}
    return body


def _message(message: Message, ids: dict[str, str]) -> Json:
    if message.role == "tool":
        text = message.text if message.ok else f"Error: {message.text}"
        return {"role": "tool", "tool_call_id": ids[message.call_id], "content": text}
    result: Json = {"role": message.role, "content": message.text}
    for call in message.calls:
        echo = dict(call.echo)
        if details := echo.pop("reasoning_details", None):
            result["reasoning_details"] = details
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        result.setdefault("tool_calls", []).append(
            {"id": call.id, "type": "function", "function": function, **echo}
        )
    return result


def _events(response: httpx2.Response) -> Iterator[Json]:
    # Split by hand: iter_lines() also breaks at U+2028, which JSON may hold unescaped.
    held: list[bytes] = []
    for chunk in response.iter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, held = b"".join([*held, end]).decode(errors="replace"), []
            if line.startswith("data:") and (data := line[5:].strip()):
                if data == "[DONE]":
                    return
                yield json.loads(data)
        held.append(rest)


def _read(model: Model, response: httpx2.Response) -> Stream:
    calls: list[_Fragments] = []
    details: list[Json] = []
    usage: Json = {}
    reason = ""
    for event in _events(response):
        if error := event.get("error"):
            raise faults.from_error(model, error.get("code") if isinstance(error, dict) else None, event)
        usage = event.get("usage") or usage
        for choice in (event.get("choices") or [])[:1]:
            reason = choice.get("finish_reason") or reason
            delta = choice.get("delta") or {}
            if isinstance(text := delta.get("content") or delta.get("refusal"), str):
                yield text
            for detail in delta.get("reasoning_details") or []:
                _add_detail(details, detail)
            for fragment in delta.get("tool_calls") or []:
                _add_fragment(calls, fragment)
    if reason not in _FINISHED:
        raise faults.from_finish(str(reason))
    if calls and details:
        calls[0].echo["reasoning_details"] = details
    for call in calls:
        if not call.name:
            raise faults.from_finish("MALFORMED_FUNCTION_CALL")
        arguments = "".join(call.arguments) or ("{" if reason == "length" else "{}")
        yield loose_json.with_arguments(Call(new_call_id(), call.name, {}, echo=call.echo), arguments)
    yield End(
        int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0), reason == "length"
    )


def _add_fragment(calls: list[_Fragments], fragment: Json) -> None:
    index, given, function = fragment.get("index"), fragment.get("id"), fragment.get("function") or {}
    call = next((call for call in reversed(calls) if call.index == index), None)
    # Some servers give every call the same index or none, so a new id, or else a new name, starts a call.
    if call is None or (given != call.echo.get("id") if given else function.get("name") and index is None):
        calls.append(call := _Fragments(index, {}))
    if len(calls) > 1000:
        raise faults.endless()
    call.echo |= {key: fragment[key] for key in ("id", "extra_content") if fragment.get(key)}
    call.name = call.name or str(function.get("name") or "")
    if arguments := function.get("arguments"):
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _add_detail(details: list[Json], detail: Json) -> None:
    """OpenRouter streams a block of reasoning in fragments, and wants it back whole with the calls."""
    last = details[-1] if details else {}
    same_block = all(detail.get(key) == last.get(key) for key in ("type", "index"))
    if same_block and detail.get("type") == "reasoning.text":
        text = (last.get("text") or "") + (detail.get("text") or "")
        last |= {key: value for key, value in detail.items() if value} | {"text": text}
    else:
        details.append(detail)
