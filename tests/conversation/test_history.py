import random
import signal

import pytest
from driver import listing
from fake_server import call, hang

from agent import Turn
from conversation import prompt
from conversation.transcript import Conversation
from models.types import Call, Message


def test_kill_9_loses_only_the_reply_in_flight(server, terminal, nova):
    server.script(call("calculator", expression="6 * 7"), hang("Half an"), "Yes.")
    chat = terminal()
    chat.say("work out the answer", until="Half an")
    chat.child.kill(signal.SIGKILL)
    nova("-c", "-p", "well?")
    assert "work out the answer" in server.requests[-1].text and not server.refusals
    assert server.requests[-1].results == [("calculator", True, "6 × 7 = 42")]


def test_list_search_resume_and_usage(server, nova, terminal):
    server.script(
        "Try Lisbon.", "Hello.", "Indeed.", call("search_history", query="holiday"), "Lisbon.", "Yes."
    )
    nova("-p", "where should I go on holiday?")
    nova("-p", "hello")
    assert [row["opening"] for row in listing("history")] == ["hello", "where should I go on holiday?"]
    (found,) = listing("history", "search", "lisbon")
    terminal("history", "resume", found["id"][-4:]).say("why there?")
    assert "Try Lisbon." in server.requests[-1].text
    nova("-p", "what did we say about a holiday?")
    assert "search_history" in server.requests[-2].tools
    assert server.requests[-1].results[0][2].endswith("user: where should I go on holiday?")
    assert "`history` lists" in nova("history", "resume", "../x", status=1).stderr
    (day,) = listing("usage")
    assert (day["model"], day["requests"]) == ("gemma-4-31b-it", 5) and day["tokens_in"] > day[
        "tokens_out"
    ] > 0


def test_seeded_histories_fit_and_keep_each_call_with_its_result():
    rng = random.Random(5)
    for _ in range(60):
        conversation = Conversation(kept=False)
        for _ in range(rng.randint(1, 12)):
            start = len(conversation.messages)
            conversation.add(Message("user", "ask " * rng.choice([1, 50, 400])))
            for _ in range(rng.choice([0, 1, 3, 12])):
                made = [
                    Call(f"c{rng.random()}", "t", {"x": "y" * rng.choice([1, 9000])})
                    for _ in range(rng.randint(1, 3))
                ]
                conversation.add(Message("assistant", "", made))
                for each in made:
                    conversation.answer(each, rng.choice("7é字x") * rng.choice([1, 500, 30_000]), True)
        built = prompt.build(conversation, start, "", [], 16_000)
        sent = built.request.messages
        assert [c.id for m in sent for c in m.calls] == [m.call_id for m in sent if m.call_id]
        assert built.tokens <= 5000 and conversation.messages[start] in sent


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_a_request_stays_small_however_much_is_stored(server, agent, home, write_tool, settings, protocol):
    settings(NOVA_TOOL_PROTOCOL=protocol)
    (home / "memory.md").write_text(
        "".join(f"- Parcel {n} weighs {n % 97} kilos and is in depot {n % 13}\n" for n in range(10_000))
    )
    for n in range(500):
        write_tool(
            f"depot_{n}",
            f'DESCRIPTION = "Weigh a parcel in depot {n}. {"More. " * 40}"\ndef run(a: int, b: str): ...',
        )
    nova = agent()
    for n in range(1000):
        nova.gate.conversation.add(Message("user", f"question {n} " * 20))
        nova.gate.conversation.add(Message("assistant", f"answer {n} " * 60))
    server.default = "Heavy."
    Turn(nova, "what does parcel 4711 weigh in depot 321?").run()
    (request,) = server.requests
    assert "Parcel 4711 " in request.system and "depot_321" in request.tools and "answer 999" in request.text
    assert len(request.raw) < 5000 * 3
