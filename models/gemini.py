"""Google's models, through google-genai."""

import base64
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby

import httpx2
from google import genai
from google.genai import errors, types

from models import faults, loose_json, transport
from models.providers import Model
from models.types import Call, Declaration, End, Message, Request, Stream, new_call_id

# Signs a call that another model made, or this one made as text. The SDK encodes it back to these words.
_UNSIGNED = base64.urlsafe_b64decode("skip_thought_signature_validator")

SERVER_SECONDS = 600

_preparing = threading.Lock()

# A finish reason newer than the SDK is reported as a fault; its warning would land in the middle of the chat.
warnings.filterwarnings("ignore", message=".* is not a valid ", module=r"google\.genai")


def stream(model: Model, request: Request, set_thinking: bool) -> Stream:
    with _connected(model, model.timeout) as client:
        yield from _generate(client, model, request, set_thinking)


def embed(model: Model, texts: list[str], timeout: float) -> list[list[float]]:
    # Given bare strings, the SDK would merge them into one input.
    contents: list[types.ContentUnion] = [types.Content(parts=[types.Part(text=text)]) for text in texts]
    settings = types.EmbedContentConfig(output_dimensionality=768)
    with _connected(model, timeout) as client:
        reply = client.models.embed_content(model=model.id, contents=contents, config=settings)
    return [each.values or [] for each in reply.embeddings or []]


@contextmanager
def _connected(model: Model, timeout: float) -> Iterator[genai.Client]:
    with transport.explained(model, timeout):
        with _preparing:
            client = _client(model.key, model.url, timeout, transport.client(model.url))
        try:
            yield client
        except errors.APIError as error:
            raise faults.from_error(model, error.code, error.details) from None


def warm(model: Model) -> None:
    """Rehearse a request in memory, because the SDK builds each of its schemas on first use."""
    parts = [{"text": "a"}, {"functionCall": {"name": "f"}}]
    event = {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": {}}
    stage = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json=event)))
    messages = [Message("assistant", "a", [Call("1", "f", {})]), Message("tool", call_id="1", name="f")]
    request = Request("s", messages, [Declaration("f", "d", {"type": "object"})])
    with _preparing:
        _client(model.key, model.url, model.timeout, transport.client(model.url))
        list(_generate(_client("none", "http://localhost", 1, stage), model, request, True))


@lru_cache(maxsize=4)
def _client(key: str, url: str, timeout: float, http: httpx2.Client) -> genai.Client:
    # Left alone, the SDK loads certificates for async and websocket clients that Nova never uses.
    unused = transport.unused_tls()
    options = types.HttpOptions(
        base_url=url,
        api_version="v1beta",  # the SDK's default, v1, lacks the -latest aliases
        timeout=max(1, round(timeout * 1000)),
        # The SDK would send the timeout, which bounds only a silence. The service may take it as a deadline.
        headers={"X-Server-Timeout": str(max(round(timeout), SERVER_SECONDS))},
        httpx_client=http,
        client_args={"verify": unused},
        async_client_args={"verify": unused, "ssl": unused, "trust_env": False},
    )
    return genai.Client(api_key=key, vertexai=False, http_options=options)


def _generate(client: genai.Client, model: Model, request: Request, set_thinking: bool) -> Stream:
    declarations = [
        types.FunctionDeclaration(name=t.name, description=t.description, parameters_json_schema=t.parameters)
        for t in request.tools
    ]
    settings = types.GenerateContentConfig(
        system_instruction=request.system or None,
        tools=[types.Tool(function_declarations=declarations)] if declarations else None,
        thinking_config=_thinking(model, request.think) if set_thinking else None,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        automatic_continuation=False,
    )
    reason, tokens_in, tokens_out = "", 0, 0
    chunks = client.models.generate_content_stream(
        model=model.id, contents=_contents(request), config=settings
    )
    for chunk in chunks:
        if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            raise faults.from_finish(chunk.prompt_feedback.block_reason.value, prompt=True)
        if usage := chunk.usage_metadata:
            tokens_in = usage.prompt_token_count or 0
            tokens_out = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        for candidate in (chunk.candidates or [])[:1]:
            reason = candidate.finish_reason.value if candidate.finish_reason else reason
            for part in (candidate.content and candidate.content.parts) or []:
                if part.function_call:
                    yield _call(part.function_call, part.thought_signature)
                elif part.text and not part.thought:
                    yield part.text
    if reason not in ("STOP", "MAX_TOKENS", "CONTINUATION"):
        raise faults.from_finish(reason)
    yield End(tokens_in, tokens_out, cut_off=reason != "STOP")


def _thinking(model: Model, think: bool) -> types.ThinkingConfig | None:
    """Gemma has only off and on. `low` is the one level that every Gemini from 3 on takes."""
    level = types.ThinkingLevel
    if model.gemma:
        return types.ThinkingConfig(thinking_level=level.HIGH if think else level.MINIMAL)
    if model.id.startswith("gemini-2"):
        return None
    return types.ThinkingConfig(thinking_level=level.MEDIUM if think else level.LOW)


def _call(made: types.FunctionCall, signature: bytes | None) -> Call:
    if not made.name:
        raise faults.from_finish("MALFORMED_FUNCTION_CALL")
    echo = {"id": made.id, "signature": base64.b64encode(signature or b"").decode()}
    call = Call(new_call_id(), made.name, {}, echo={key: value for key, value in echo.items() if value})
    return loose_json.with_arguments(call, made.args)


def _contents(request: Request) -> list[types.ContentUnionDict]:
    ids = {call.id: call.echo.get("id") for message in request.messages for call in message.calls}
    return [
        types.Content(
            role="model" if role == "assistant" else "user",
            parts=[part for message in group for part in _parts(message, ids)],
        )
        for role, group in groupby(request.messages, lambda message: message.role)
    ]


def _parts(message: Message, ids: dict[str, str | None]) -> list[types.Part]:
    if message.role == "tool":
        result = {"output" if message.ok else "error": message.text}
        response = types.FunctionResponse(id=ids[message.call_id], name=message.name, response=result)
        return [types.Part(function_response=response)]
    parts = [types.Part(text=message.text)] if message.text else []
    for index, call in enumerate(message.calls):
        # Of parallel calls, only the first is signed.
        signature = base64.b64decode(call.echo.get("signature", "")) or (None if index else _UNSIGNED)
        made = types.FunctionCall(id=ids[call.id], name=call.name, args=call.arguments)
        parts.append(types.Part(function_call=made, thought_signature=signature))
    return parts
