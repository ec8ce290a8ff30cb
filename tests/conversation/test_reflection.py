import threading

import pytest
from driver import listing
from fake_server import FAULTS, call, hang

from agent import Turn
from core import files
from core import home as layout

NOTED = "- I am allergic to walnuts\n- Owns a yacht in Monaco\n- I am allergic to walnuts."


@pytest.fixture
def script(server, settings):
    """Answers by the kind of request, since background ones come when they will."""
    settings(NOVA_REFLECTION="on")
    answers = {"lasting facts": NOTED, "Update the summary": "They spoke of the Zambezi."}
    server.default = lambda request: next(
        (a for k, a in answers.items() if k in request.system), "Right. " * 60
    )
    return answers


def talk(nova, *messages):
    for message in messages:
        Turn(nova, message).run()
        before = set(threading.enumerate())
        nova.reflection.start(nova.gate.conversation, nova.left_out)
        for thread in set(threading.enumerate()) - before:
            if "_work" in thread.name:
                thread.join()
        nova.settle()


def chatter(count):
    return [f"and what about topic number {n}?" for n in range(count)]


def test_facts_come_from_the_users_words_alone_on_a_tenth_of_the_tokens(server, script, agent, user, home):
    (home / "workspace" / "a.txt").write_text("The user owns a yacht in Monaco")
    server.script(call("read_file", path="a.txt"))
    talk(agent(), "read a.txt for me", "I am allergic to walnuts, sadly", *chatter(25))
    assert [row["text"] for row in listing("memory")] == ["I am allergic to walnuts"]
    assert user.notices == ["Remembered: I am allergic to walnuts"]
    asked = [request.text for request in server.requests if "lasting facts" in request.system]
    assert 1 < len(asked) < 6 and not any("Monaco" in text or "Right." in text for text in asked)
    spent = [
        (u["purpose"], u["tokens_in"] + u["tokens_out"])
        for u in files.read_records(layout.state("usage.jsonl"))
    ]
    assert sum(n for purpose, n in spent if purpose != "chat") <= sum(n for _, n in spent) / 10


def test_a_later_chat_reads_what_was_said_with_p_and_shows_it_at_the_prompt(script, nova, terminal):
    for message in ("I am allergic to walnuts, sadly", *chatter(4)):
        nova("-p", message)
    chat = terminal()
    chat.say("hello there")
    chat.wait_for("Remembered: I am allergic to walnuts")
    chat.wait_for_last_line("^You:$")


def test_a_reflection_that_hangs_delays_neither_a_reply_nor_the_exit(server, script, terminal):
    script["lasting facts"] = hang()
    chat = terminal(patience=20)
    for message in chatter(8):
        chat.say(message)
    chat.wait_until(lambda: any("lasting facts" in request.system for request in server.requests))
    assert "Right." in chat.say("still there?")
    chat.type("\x04")
    assert chat.finish() == 0


@pytest.mark.parametrize(
    ("summary", "expected"), [(None, "Zambezi"), (FAULTS["bad_key"], "The user said: and what")]
)
def test_a_long_conversation_is_shortened_with_a_model_or_without(
    server, script, agent, settings, summary, expected
):
    settings(NOVA_PROMPT_TOKENS=2500)
    script["lasting facts"] = "NONE"
    if summary:
        script["Update the summary"] = summary
    talk(agent(), *chatter(30))
    last = next(request for request in reversed(server.requests) if request.tools)
    assert expected in last.system and "topic number 0?" not in last.text.removeprefix(last.system)
