"""Opt-in: NOVA_TEST_GGUF=model.gguf ./run-tests -m real_model -n 0 -s   (llama-server must be on PATH)."""

import os

import pytest

pytestmark = pytest.mark.real_model

# A small model fails often, so it gets several requests, each with the answer that only a working tool gives.
REQUESTS = [
    ("Use a tool to reverse the text 'kqzvbnmw'.", "wmnbvzqk"),
    ("What is the SHA-256 hex digest of the text 'nova'?", "19e05df6b2e5fb94"),
    ("Use a tool to convert 'qzvb kwm' to upper case.", "QZVB KWM"),
    ("Use a tool to count the characters in 'qwertzuiopasdfghjklyxcv'.", "23"),
    ("Use a tool to compute the greatest common divisor of 83521 and 34391.", "4913"),
]


@pytest.fixture
def chat(terminal):
    started = terminal(
        patience=1200, NOVA_CHAT_MODEL=f"local:{os.environ['NOVA_TEST_GGUF']}", NOVA_REFLECTION="off"
    )
    yield started
    print(started.text)


def test_it_chats_in_character_and_forges_a_tool_that_works(chat, home):
    greeting = chat.say("Hi! What is your name?")
    assert greeting.count("Nova") > 1
    for request, answer in REQUESTS:
        chat.say("/new")
        shown, checked = chat.say(request, until=r"^You:$|\[y/N.*\]$"), False
        while not shown.endswith("You:"):
            checked |= "passed" in shown
            shown = chat.say("y" if "passed" in shown else "n", until=r"^You:$|\[y/N.*\]$")
        if checked and "\n· " in shown and answer in shown.rpartition("Nova:")[2]:
            assert list((home / "tools").glob("*.py"))
            return
    pytest.fail("No forged tool gave a right answer.")
