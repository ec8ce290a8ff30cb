"""A scripted model service on loopback. One script serves the Gemini and the OpenAI wire format."""

import base64
import hashlib
import json
import re
import select
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "fake-key-5f2c9d1e7b3a4c68"
UNSIGNED = "skip_thought_signature_validator"


@dataclass(frozen=True)
class Scripted:
    """A reply. `ending` names a way to break the stream; with `status` and no text it is an HTTP error."""

    text: str = ""
    calls: tuple = ()
    thought: str = ""
    finish: str = "STOP"
    ending: str = ""
    delay: float = 0
    status: int = 0
    error: dict = field(default_factory=dict)
    # Whole events to send in place of all the above: objects, or bytes as they are.
    events: tuple = ()
    call_ids: bool = True


def call(name, /, **arguments):
    return Scripted(calls=((name, arguments),))


def calls(*each):
    return Scripted(calls=tuple(one for reply in each for one in reply.calls))


def hang(text=""):
    return Scripted(text, ending="hang")


def slow(text, delay):
    """Pause for `delay` seconds before each word."""
    return Scripted(text, delay=delay)


def thinking(thought, text):
    return Scripted(text, thought=thought)


def finish(reason, text=""):
    return Scripted(text, finish=reason)


def broken(text="Half of a", ending="drop"):
    """`ending` is drop, unfinished, cut_json, comment, error_event or error_bare."""
    return Scripted(text, ending=ending, error=error(503, "The model is overloaded.", "UNAVAILABLE").error)


def events(*each):
    return Scripted(events=each)


def error(code, message, status="INVALID_ARGUMENT", **details):
    """Each keyword is a kind of detail, such as `ErrorInfo={"reason": ...}`."""
    listed = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **rest} for kind, rest in details.items()]
    body = {"code": code, "message": message, "status": status, **({"details": listed} if listed else {})}
    return Scripted(status=code, error={"error": body})


def quota(delay, quota_id="GenerateContentInputTokensPerModelPerMinute-FreeTier", limit=16000):
    return error(
        429,
        f"Quota exceeded; check your plan and billing. limit: {limit}, model: m. Retry in {delay}s.",
        "RESOURCE_EXHAUSTED",
        QuotaFailure={"violations": [{"quotaId": quota_id, "quotaValue": str(limit)}]},
        RetryInfo={"retryDelay": f"{delay}s"},
    )


_DAILY = "GenerateRequestsPerDayPerProjectPerModel-FreeTier"
FAULTS = {
    "bad_key": error(
        400, "API key not valid.", ErrorInfo={"reason": "API_KEY_INVALID"}, DebugInfo={"detail": KEY}
    ),
    "rejected_key": error(
        401, f"Bad credential {KEY}", "UNAUTHENTICATED", ErrorInfo={"reason": "ACCESS_TOKEN_TYPE_UNSUPPORTED"}
    ),
    "thinking_refused": error(400, "Thinking level is not supported for this model."),
    "tools_refused": error(400, "This model does not support tools."),
    "bad_signature": error(400, "Corrupted thought signature."),
    "no_free_tier": error(400, "The free tier is not available in your country.", "FAILED_PRECONDITION"),
    "service_disabled": error(
        403, "The API is disabled.", "PERMISSION_DENIED", ErrorInfo={"reason": "SERVICE_DISABLED"}
    ),
    "denied_access": error(403, "Your project has been denied access.", "PERMISSION_DENIED"),
    "no_credit": error(402, "Insufficient credits.", ""),
    "unknown_model": error(404, "models/m is not found for API version v1beta.", "NOT_FOUND"),
    "retired": error(404, "This model is no longer available.", "NOT_FOUND"),
    "minute_quota": quota(0.05),
    "long_minute_quota": quota(300, "GenerateRequestsPerMinutePerProjectPerModel-FreeTier", 5),
    "daily_quota": quota(2, _DAILY, 20),
    "limit_zero": quota(2, _DAILY, 0),
    "internal": error(500, "Internal error encountered.", "INTERNAL"),
    "overloaded": error(503, "This model is in high demand.", "UNAVAILABLE"),
    "empty": Scripted(),
    "only_thoughts": Scripted(thought="Let me think.", finish="MAX_TOKENS"),
    "max_tokens": finish("MAX_TOKENS"),
    "safety": finish("SAFETY"),
    "recitation": finish("RECITATION", "It was the best of"),
    "malformed_call": finish("MALFORMED_FUNCTION_CALL"),
    "unknown_finish": finish("A_NEW_REASON"),
    "continuation": finish("CONTINUATION"),
    "blocked_prompt": Scripted(ending="blocked"),
    "dropped": broken(),
    "unfinished": broken(ending="unfinished"),
    "cut_json": broken(ending="cut_json"),
    "sse_comment": broken(ending="comment"),
    "error_event": broken(ending="error_event"),
    "error_bare": broken(ending="error_bare"),
}
"""Every fault that ends by itself. For a timeout, use `hang()` with a short NOVA_MODEL_TIMEOUT."""


class Recorded:
    """A request, read the same way whichever format and tool protocol it came in."""

    def __init__(self, path, headers, raw):
        self.time = time.time()
        self.path, self.headers, self.raw, self.body = path, headers, raw, json.loads(raw)
        self.gemini = "contents" in self.body
        self.results = []
        texts = self._read_gemini() if self.gemini else self._read_openai()
        self.text = "\n".join([self.system, *texts, *(text for _, _, text in self.results)])
        self.text_protocol = not self.tools and "<tool_call>" in self.system
        if self.text_protocol:
            self.tools = re.findall(r"^- ([\w.:-]+)\(", self.system.rpartition("\nTools:\n")[2], re.M)
        written = re.findall(
            r"<tool_result>(\S+) (returned|failed): (.*?)</tool_result>", "\n".join(texts), re.S
        )
        self.results += [(name, verb == "returned", text) for name, verb, text in written]

    def _read_gemini(self):
        self.model = re.search(r"/models/([^:]+):", self.path)[1]
        self.system = "".join(p["text"] for p in self.body.get("systemInstruction", {}).get("parts", []))
        self.tools = [d["name"] for tool in self.body.get("tools", []) for d in tool["functionDeclarations"]]
        parts = [part for content in self.body["contents"] for part in content.get("parts", [])]
        for result in (part["functionResponse"] for part in parts if "functionResponse" in part):
            ((kind, text),) = result["response"].items()
            self.results.append((result["name"], kind == "output", text))
        return [
            part.get("text") or json.dumps(part["functionCall"].get("args", {}), ensure_ascii=False)
            for part in parts
            if part.get("text") or "functionCall" in part
        ]

    def _read_openai(self):
        self.model, messages = self.body["model"], self.body["messages"]
        self.system = "".join(m["content"] for m in messages if m["role"] == "system")
        self.tools = [tool["function"]["name"] for tool in self.body.get("tools", [])]
        names, texts = {}, []
        for message in messages:
            text = message.get("content") or ""
            if message["role"] == "tool":
                name = names.get(message["tool_call_id"])
                self.results.append((name, not text.startswith("Error: "), text.removeprefix("Error: ")))
            elif message["role"] != "system":
                texts.append(text)
            for one in message.get("tool_calls", []):
                names[one["id"]] = one["function"]["name"]
                texts.append(one["function"]["arguments"])
        return texts


def _signature(model, name):
    return hashlib.sha256(f"{model} {name}".encode()).digest()


def _thinking_objection(request):
    config = request.body.get("generationConfig", {}).get("thinkingConfig", {})
    level = config.get("thinking_level", config.get("thinkingLevel", "")).lower()
    if request.model.startswith("gemma"):
        levels = ["minimal", "high"]
    elif request.model.startswith("gemini-2"):
        levels = []
    else:
        levels = ["low", "medium", "high"] + ["minimal"] * (not re.search(r"3\.8|hydrogen", request.model))
    if level and level not in levels:
        return "Thinking level is not supported for this model."
    if levels and {"thinking_budget", "thinkingBudget"} & set(config):
        return "Thinking budget is not supported for this model."
    return None


def _gemini_objection(request):
    contents = request.body["contents"]
    if not contents or contents[-1]["role"] != "user":
        return "The last turn must be the user's."
    waiting, previous = [], "model"
    for content in contents:
        parts = content.get("parts")
        if not parts or not all(any(part.values()) for part in parts):
            return "A turn or a part is empty."
        made = [part for part in parts if "functionCall" in part]
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if [(answer["name"], answer.get("id")) for answer in answers] != waiting:
            return "Each call needs its response in the next turn."
        waiting = [(part["functionCall"]["name"], part["functionCall"].get("id")) for part in made]
        if made and previous != "user":
            return "A call must follow a user turn."
        if not all(re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", name, re.A) for name, _ in waiting):
            return "Invalid name."
        if made and (signature := made[0].get("thoughtSignature")) != UNSIGNED:
            if not signature:
                return "A call is missing a thought_signature."
            if base64.urlsafe_b64decode(signature) != _signature(request.model, waiting[0][0]):
                return "Corrupted thought signature."
        previous = content["role"]
    return _thinking_objection(request)


def _openai_objection(request):
    messages, waiting = request.body["messages"], []
    if not messages or messages[-1]["role"] not in ("user", "tool"):
        return "The last turn must be the user's."
    if request.body.get("tools") == []:
        return "An array is empty."
    for message in messages:
        if not (message.get("content") or message.get("tool_calls") or message["role"] == "tool"):
            return "A message is empty."
        if message.get("tool_call_id") != (waiting.pop(0) if waiting else None):
            return "Each call needs its response in the next turn."
        for one in message.get("tool_calls", []):
            if not re.fullmatch(r"[\w-]{1,64}", one["function"]["name"], re.A):
                return "Invalid name."
            waiting.append(one["id"])
    return "Each call needs its response in the next turn." if waiting else None


def _words(text):
    return re.findall(r"\s*\S+\s*|\s+", text)


def _gemini_events(request, reply, text, made, number):
    def event(*parts, **more):
        content = {"role": "model", **({"parts": parts} if parts else {})}
        return {"candidates": [{"content": content, "index": 0, **more}], "modelVersion": request.model}

    if reply.ending == "blocked":
        yield {"promptFeedback": {"blockReason": "SAFETY"}}
    if reply.thought:
        yield event({"text": reply.thought, "thought": True})
    for word in _words(text):
        yield event({"text": word})
    for index, (name, arguments) in enumerate(made):
        named = {"id": f"g{number}-{index}"} if reply.call_ids else {}
        part = {"functionCall": {"name": name, "args": arguments, **named}}
        if index == 0:
            part["thoughtSignature"] = base64.b64encode(_signature(request.model, name)).decode()
        yield event(part)
    if not reply.ending:
        usage = {"promptTokenCount": len(request.raw) // 4, "candidatesTokenCount": len(text) // 4 + 1}
        last = [{"text": ""}] if reply.finish == "STOP" else []
        yield event(*last, finishReason=reply.finish) | {"usageMetadata": usage}


def _openai_events(request, reply, text, made, number):
    def event(finish_reason=None, **delta):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    if reply.ending == "blocked":
        yield event("content_filter")
    if reply.thought:
        yield event(reasoning=reply.thought)
    for word in _words(text):
        yield event(content=word)
    for index, (name, arguments) in enumerate(made):
        whole = json.dumps(arguments)
        first = {"id": f"o{number}-{index}", "function": {"name": name, "arguments": whole[:3]}}
        yield event(tool_calls=[{"index": index, "type": "function", **first}])
        yield event(tool_calls=[{"index": index, "function": {"arguments": whole[3:]}}])
    if not reply.ending:
        reasons = {"STOP": "tool_calls" if made else "stop", "MAX_TOKENS": "length"}
        yield event(reasons.get(reply.finish, "content_filter" if reply.finish == "SAFETY" else "error"))
        usage = {"prompt_tokens": len(request.raw) // 4, "completion_tokens": len(text) // 4 + 1}
        yield {"choices": [], "usage": usage}
        yield b"data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        page = self.server.fake.pages.get(self.path)
        self._send_json(404 if page is None else 200, page)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if len(raw) < int(self.headers["Content-Length"]):  # the client was stopped half-way
            return None
        if self.path.endswith((":batchEmbedContents", "/embeddings")):
            return self._embed(json.loads(raw))
        request = Recorded(self.path, self.headers, raw)
        number, reply = self.server.fake.answer(request)
        if reply.status:
            return self._send_json(reply.status, reply.error)
        text, made = reply.text, reply.calls
        if request.text_protocol:
            text += "".join(
                f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>" for n, a in made
            )
            made = ()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        render = _gemini_events if request.gemini else _openai_events
        for event in reply.events or render(request, reply, text, made, number):
            time.sleep(reply.delay)
            self._send(event)
        return self._end(reply)

    def _embed(self, body):
        fake = self.server.fake
        inputs = [
            " ".join(part["text"] for part in each["content"]["parts"]) for each in body.get("requests", [])
        ]
        fake.embedded += (texts := inputs or body["input"])
        if not fake.embed or len(texts) > 100:
            return self._send_json(500, FAULTS["internal"].error)
        vectors = list(map(fake.embed, texts))
        rows = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        return self._send_json(
            200, {"embeddings": [{"values": v} for v in vectors]} if inputs else {"data": rows}
        )

    def _end(self, reply):
        fake = self.server.fake
        if reply.ending in ("hang", "drop"):
            self.close_connection = True
            while reply.ending == "hang" and not fake.closed:
                if select.select([self.connection], [], [], 0.05)[0]:
                    fake.left.set()
                    break
            return
        last = {
            "cut_json": b'data: {"candidates": [{"con\r\n\r\n',
            "comment": b": waiting\r\n\r\n",
            "error_event": reply.error,
            "error_bare": json.dumps(reply.error, indent=2).encode() + b"\n",
        }
        if reply.ending in last:
            self._send(last[reply.ending])
        self._send(b"")

    def _send(self, event):
        data = event if isinstance(event, bytes) else f"data: {json.dumps(event)}\r\n\r\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send_json(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        if isinstance(sys.exception(), BrokenPipeError | ConnectionResetError):
            self.fake.left.set()
        else:
            super().handle_error(request, client_address)


class FakeServer:
    """Answers from its script, after refusing what the real services would refuse."""

    def __init__(self, port=0):
        self.requests = []
        self.refusals = []  # why requests were refused; a refusal uses up no reply
        self.embed, self.embedded = None, []  # a function from a text to its vector; the texts asked for
        self.pages = {}  # JSON to serve for a GET, by path
        self.default = error(400, "The script has no reply left.")
        self.left = threading.Event()  # set when a client leaves before its reply has ended
        self.closed = False
        self._queue = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.closed = True
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies, model=None):
        with self._lock:
            self._queue += [(model, reply) for reply in replies]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            number, reply = len(self.requests), self._refuse(request) or self._next(request.model)
        while callable(reply):
            reply = reply(request)
        return number, Scripted(reply) if isinstance(reply, str) else reply

    def _refuse(self, request):
        if request.gemini and not request.path.startswith("/v1beta/"):
            return FAULTS["unknown_model"]
        if objection := (_gemini_objection if request.gemini else _openai_objection)(request):
            self.refusals.append(objection)
            return error(400, objection)
        return None

    def _next(self, model):
        for fits in (lambda wanted: wanted and wanted in model, lambda wanted: not wanted):
            for index, (wanted, _) in enumerate(self._queue):
                if fits(wanted):
                    return self._queue.pop(index)[1]
        return self.default
