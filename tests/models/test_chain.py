import itertools
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from fake_server import (
    FAULTS,
    KEY,
    Scripted,
    broken,
    call,
    calls,
    error,
    events,
    finish,
    hang,
    quota,
    slow,
    thinking,
)

import config
from core import home as layout
from core.events import Notice, Status, Text
from models import attempt, health, transport, usage
from models.chain import Chain
from models.providers import Model, ollama_url
from models.types import Call, Declaration, Message, ModelError, NoModel, Request

GEMMA, FLASH, GPT = "gemma-4-31b-it", "gemini-3.8-flash", "openai:gpt"
ADD = Declaration("add", "Add.", {"type": "object", "properties": {"first_one": {"type": "integer"}}})
HI = Request("Be brief.", [Message("user", "hi")], [ADD])
both = pytest.mark.parametrize("name", [GEMMA, GPT])


def ask(names, request=HI, seen=None):
    return Chain(names, ([] if seen is None else seen).append).complete(request, stream=True)


def asked(service):
    return [request.model for request in service.requests]


def after(reply):
    results = [
        Message("tool", f"r{n}", call_id=one.id, name=one.name, ok=n == 0)
        for n, one in enumerate(reply.message.calls)
    ]
    return Request("", [*HI.messages, reply.message, *results], [ADD])


@both
def test_text_streams_without_thoughts(service, seen, name):
    service.script(thinking("hmm", "<think>also hmm</think>\nHello there"))
    reply = ask(name, seen=seen)
    assert seen == [Text("Hello "), Text("there")]
    assert reply.message == Message("assistant", "Hello there", model=name)
    assert (service.requests[0].system, service.requests[0].tools) == ("Be brief.", ["add"])


@both
@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize("follower", [GEMMA, FLASH, GPT])
def test_calls_and_results_go_back_to_any_model(service, settings, name, follower, protocol):
    settings(NOVA_TOOL_PROTOCOL=protocol)
    service.script(calls(call("add", first_one=1), call("other", name="é")), "done")
    reply = ask(name)
    assert [(c.name, c.arguments) for c in reply.message.calls] == [
        ("add", {"first_one": 1}),
        ("other", {"name": "é"}),
    ]
    assert len({c.id for c in reply.message.calls}) == 2
    json.dumps([c.echo for c in reply.message.calls])
    assert ask(follower, after(reply)).message.text == "done"
    last = service.requests[-1]
    assert last.results == [("add", True, "r0"), ("other", False, "r1")]
    assert last.tools == ["add"] and "first_one" in last.text and not service.refusals
    foreign = protocol == "native" and follower not in (name, GPT)
    assert (b"skip_thought_signature_validator" in last.raw) == foreign


def test_a_call_made_as_text_is_signed_once_the_model_calls_natively_again(service, settings):
    service.script(call("add"), "done")
    settings(NOVA_TOOL_PROTOCOL="text")
    history = after(ask(FLASH))
    settings(NOVA_TOOL_PROTOCOL="native")
    ask(FLASH, history)
    assert not service.refusals


def test_a_short_timeout_is_no_deadline_for_the_service(service, settings):
    service.script("ok")
    settings(NOVA_MODEL_TIMEOUT=5)
    ask(FLASH)
    assert service.requests[0].headers["X-Server-Timeout"] == "600"


def test_gemini_gets_no_id_that_it_did_not_give(service):
    service.script(Scripted(calls=(("add", {}),), call_ids=False), "done")
    ask(GEMMA, after(ask(GEMMA)))
    assert b'"id"' not in service.requests[-1].raw


@both
@pytest.mark.parametrize("protocol", ["native", "text"])
def test_any_short_history_makes_a_valid_request(service, settings, name, protocol):
    settings(NOVA_TOOL_PROTOCOL=protocol)
    service.default = "ok"
    kinds = [
        Message("user", "a\udc80"),
        Message("assistant", " "),
        Message("assistant", "b", model=name),
        Message("assistant", calls=[Call("1", "7 odd.name", {"x": "\ud800", "y": float("nan")})]),
        Message("tool", "\udfff", call_id="1", name="7 odd.name"),
    ]
    for messages in [(), *itertools.permutations(kinds, 3)]:
        assert ask(name, Request("\ud800", messages)).message.text == "ok"
    assert not service.refusals


@pytest.mark.parametrize(
    ("name", "think", "level"),
    [
        (GEMMA, False, "MINIMAL"),
        (GEMMA, True, "HIGH"),
        (FLASH, False, "LOW"),
        ("gemini-helium", True, "MEDIUM"),
        ("gemini-2.5-flash", False, None),
    ],
)
def test_thinking_by_family(service, name, think, level):
    service.script("ok")
    ask(name, Request("", HI.messages, think=think))
    (request,) = service.requests
    expected = {"thinkingConfig": {"thinking_level": level}} if level else {}
    assert request.body.get("generationConfig", {}) == expected


@both
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.filterwarnings("ignore:.* is not a valid ")  # pytest discards the filter that Nova sets
def test_a_lasting_fault_is_explained_and_the_next_message_works(service, seen, name, fault):
    service.default = FAULTS[fault]
    with pytest.raises(ModelError) as caught:
        ask(name, seen=seen)
    assert str(caught.value).startswith(name) and "\n" not in str(caught.value)
    assert KEY not in f"{caught.value}{seen}" and len(service.requests) <= 6
    service.script("fine")
    assert ask(name).message.text == "fine"


@pytest.mark.parametrize(
    ("fault", "tries", "cools"),
    [("daily_quota", 1, True), ("limit_zero", 1, True), ("retired", 1, True), ("long_minute_quota", 1, True),
     ("overloaded", 2, True), ("internal", 3, True), ("dropped", 2, True), ("empty", 2, False),
     ("recitation", 2, False), ("malformed_call", 3, False)],
)  # fmt: skip
def test_fallback_and_cool_down(service, seen, fault, tries, cools):
    service.script(*[FAULTS[fault]] * tries, model="gemma")
    service.default = "ok"
    assert ask(f"{GEMMA},{FLASH}", seen=seen).message.model == FLASH
    assert asked(service) == [GEMMA] * tries + [FLASH]
    assert seen[-2].text.endswith(f"Trying {FLASH}.")
    assert ask(f"{GEMMA},{FLASH}").message.model == (FLASH if cools else GEMMA)


def test_a_cool_down_ends_with_an_answer_a_new_key_or_time(service, settings, monkeypatch):
    def cooling():
        return health.COOLING in health.marks(Model.named(GEMMA))

    service.script(FAULTS["retired"], "ok", "ok", FAULTS["retired"], "ok")
    ask(f"{GEMMA},{FLASH}")
    ask(GEMMA)
    assert not cooling()
    ask(f"{GEMMA},{FLASH}")
    settings(GEMINI_API_KEY="another-key")
    assert not cooling()
    settings(GEMINI_API_KEY=KEY)
    assert cooling()
    later = time.time() + 2 * health.DAY
    monkeypatch.setattr(time, "time", lambda: later)
    assert not cooling()


@pytest.mark.parametrize(("now", "hours"), [("2027-01-02T07:00Z", 1), ("2027-01-02T09:00Z", 23)])
def test_the_day_ends_at_pacific_midnight(now, hours):
    assert health.until_pacific_midnight(datetime.fromisoformat(now).timestamp()) == hours * 3600


def test_quota_waits(service, seen, monkeypatch):
    slept = []
    monkeypatch.setattr(
        time, "sleep", lambda seconds: seconds and slept.append(round(seconds, -1) or seconds)
    )
    service.script(quota(2), "ok")
    assert ask(f"{GEMMA},{FLASH}", seen=seen).message.model == GEMMA
    assert [type(event) for event in seen] == [Notice, Status, Status, Text]
    service.script(quota(50), quota(30), "ok")
    assert ask(f"{GEMMA},{FLASH}").message.model == FLASH
    service.default = quota(40)
    with pytest.raises(ModelError, match="Try again in 40 s"):
        ask(GEMMA)
    assert slept == [2, 30, 40]


def test_a_bad_key_skips_its_provider_and_a_block_ends_the_request(service):
    service.script(FAULTS["bad_key"], "ok", FAULTS["safety"])
    ask(f"{GEMMA},{FLASH},{GPT}")
    with pytest.raises(ModelError, match="blocked"):
        ask(f"{GEMMA},{GPT}")
    assert asked(service) == [GEMMA, "gpt", GEMMA]


@pytest.mark.parametrize(
    ("name", "fault", "gone"),
    [
        (GEMMA, "thinking_refused", b"thinkingConfig"),
        (GEMMA, "internal", b"thinkingConfig"),
        ("ollama:m", "thinking_refused", b"reasoning_effort"),
        ("ollama:m", "tools_refused", b'"tools"'),
    ],
)
def test_quirks_are_remembered(service, name, fault, gone):
    service.script(FAULTS[fault], "ok", "ok")
    ask(name)
    ask(name)
    assert [gone in request.raw for request in service.requests] == [True, False, False]


def test_refused_signatures_give_way_to_the_placeholder_and_then_to_text(service):
    service.script(call("add"), FAULTS["bad_signature"], FAULTS["bad_signature"], "ok")
    ask(FLASH, after(ask(FLASH)))
    assert b"skip_thought" in service.requests[2].raw and service.requests[3].text_protocol


@both
def test_a_restart_is_announced_after_the_partial_text(service, seen, name):
    service.script(broken("Half"), "Whole")
    assert ask(name, seen=seen).message.text == "Whole"
    assert seen == [Text("Half"), Notice(f"{name} broke off its reply. Trying again."), Text("Whole")]


@both
def test_cut_off(service, name):
    service.script(finish("MAX_TOKENS", "Some"))
    assert ask(name).cut_off


@both
def test_silence(service, settings, name):
    settings(NOVA_MODEL_TIMEOUT=0.05)
    service.script(hang())
    with pytest.raises(ModelError, match="silent"):
        ask(name)


@both
def test_an_interrupt_drops_the_connection(service, name):
    def interrupt(event):
        raise KeyboardInterrupt

    service.script(hang("Hello"))
    with pytest.raises(KeyboardInterrupt) as held:
        Chain(name, interrupt).complete(HI, stream=True)
    assert service.left.wait(10), held


@both
@pytest.mark.parametrize("bound", [(attempt, "MAX_CHARACTERS"), (transport, "MAX_BYTES")])
def test_an_endless_reply(service, monkeypatch, name, bound):
    monkeypatch.setattr(*bound, 500)
    service.script(hang("again " * 100))
    with pytest.raises(ModelError, match="no end"):
        ask(name)
    assert service.left.wait(10)


@both
@pytest.mark.parametrize(
    "junk",
    [[1], None, {"error": "x"}, {"error": {"code": "x"}}, {"choices": [3], "candidates": 3}, b"\xff\n\n"],
)
def test_junk_is_a_model_error(service, name, junk):
    service.default = events(junk)
    with pytest.raises(ModelError):
        ask(name)


def test_openai_dialects(service):
    def delta(**fields):
        return {"choices": [{"delta": fields}]}

    service.script(
        events(
            b": keep-alive\n\n",
            'data:{"choices": [{"delta": {"content": "a\u2028b"}}]}\n\n'.encode(),
            delta(reasoning_details=[{"type": "reasoning.text", "text": "x"}]),
            delta(reasoning_details=[{"type": "reasoning.text", "text": "y", "signature": "s"}]),
            delta(tool_calls=[{"id": "a", "function": {"name": "add", "arguments": {"n": 1}}}]),
            delta(tool_calls=[{"id": "b", "function": {"name": "add", "arguments": '{"n": '}}]),
            {"choices": [{"finish_reason": "tool_calls"}]},
        ),
        "ok",
    )
    reply = ask(GPT)
    good, bad = reply.message.calls
    assert (reply.message.text, good.arguments) == ("a\u2028b", {"n": 1})
    assert bad.malformed and reply.tokens_in and reply.tokens_out
    ask(GPT, after(reply))
    details = service.requests[-1].body["messages"][1]["reasoning_details"]
    assert details == [{"type": "reasoning.text", "text": "xy", "signature": "s"}]


def test_a_key_in_a_servers_message_is_hidden_even_where_it_is_cut(service):
    service.default = error(418, "x" * 185 + KEY + "\x1b[2J")
    with pytest.raises(ModelError) as caught:
        ask(GPT)
    assert KEY[:10] not in str(caught.value) and "\x1b" not in str(caught.value)


def test_keys(service, settings):
    service.default = "ok"
    settings(GOOGLE_API_KEY="second-key", GOOGLE_GENAI_USE_VERTEXAI="1")
    ask(GEMMA)
    ask("ollama:m")
    settings(GEMINI_API_KEY="")
    ask(GEMMA)
    assert [r.headers["x-goog-api-key"] for r in service.requests] == [KEY, None, "second-key"]
    assert "Authorization" not in service.requests[1].headers
    settings(GEMINI_API_KEY="clé")
    with pytest.raises(ModelError, match="GEMINI_API_KEY"):
        ask(GEMMA)


@pytest.mark.parametrize("names", ["", " , ", GEMMA, "gemma3:4b", "openai:", "anthropic:x"])
def test_no_model(names):
    chain = Chain(names, print)
    chain.warm()
    assert not chain.ready() and chain.input_limit()
    with pytest.raises(NoModel, match="To add one"):
        chain.complete(HI)


def test_input_limits(service, settings):
    assert [Chain(name, print).input_limit() for name in (GEMMA, "ollama:m", FLASH)] == [16000, 3072, 120000]
    service.script("ok")
    long = Request("", [Message("user", "word " * 20_000)])
    assert ask(f"{GEMMA},ollama:m,{FLASH}", long).message.model == FLASH and len(service.requests) == 1
    settings(NOVA_CONTEXT_TOKENS=16000)
    assert Chain("anthropic:keyless,ollama:m", print).input_limit() == 12000


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":99", "http://127.0.0.1:99"),
        ("pi", "http://pi:11434"),
        ("https://pi/ollama/", "https://pi/ollama"),
    ],
)
def test_ollama_addresses(settings, host, url):
    settings(OLLAMA_HOST=host)
    assert ollama_url() == url


def test_usage_from_several_threads(service):
    service.default = "ok"
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(ask, [GEMMA, GPT] * 4))
    assert usage.totals() == [
        {"day": layout.today(), "model": r.message.model, "requests": 4}
        | {"tokens_in": 4 * r.tokens_in, "tokens_out": 4 * r.tokens_out}
        for r in replies[:2]
    ]


def test_unwritable_state_costs_no_answer(service):
    layout.state("cache").write_text("in the way")
    layout.state("usage.jsonl").mkdir()
    service.script(FAULTS["retired"], "ok")
    assert ask(f"{GEMMA},{FLASH}").message.text == "ok"


def test_nothing_slow_is_imported_until_warm(service):
    code = f"""
import sys
from models import attempt, chain, providers
chain.Chain("{GEMMA}", print).input_limit()
assert not {{"httpx2", "subprocess", "google.genai"}} & set(sys.modules)
attempt.warm(providers.Model.named("{GPT}"))
assert "google.genai" not in sys.modules
attempt.warm(providers.Model.named("{GEMMA}"))
"""
    subprocess.run([sys.executable, "-c", code], cwd=config.CODE, check=True)
    assert not service.requests


@pytest.mark.parametrize(
    ("reply", "looped"),
    [
        ("It is 0x" + "5 " * 900, True),
        ("I need a new tool for this.\n\nI will decrypt the file and find the code.\n\n" * 40, True),
        (
            "".join(f"{n}. Do the same thing once more, as you did the time before.\n" for n in range(40)),
            False,
        ),
    ],
    ids=["digits", "sentences", "list"],
)
def test_a_small_model_is_stopped_when_it_loops(service, reply, looped):
    service.script(slow(reply, 0))
    got = Chain("ollama:m", print).complete(Request("", [Message("user", "hi")]))
    assert got.cut_off == looped == (len(got.message.text) < 400) and reply.startswith(got.message.text)
