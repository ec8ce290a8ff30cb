"""The main job, through a real terminal and the real SDK."""

import pytest
from driver import NEED, REVERSE, fenced
from fake_server import FAULTS, KEY, call, hang


def test_forge_repair_approve_run_and_still_there_after_a_restart(server, terminal, home):
    faulty = REVERSE.replace("text[::-1]", "text[::-2]")
    server.script(
        NEED, fenced(faulty), fenced(REVERSE), call("reverse_text", text="stressed"), "It is *desserts*."
    )
    chat = terminal()
    card = chat.card("mirror the word stressed")
    assert "New tool: reverse_text" in card and "passed" in card and 'text = "stressed"' in card
    assert "return text[::-1]" in card
    assert not list((home / "tools").iterdir())
    assert "Nova: It is desserts." in chat.say("y")
    assert "Remembered: my cat is called Miso" in chat.say("remember that my cat is called Miso")
    assert chat.text.count("[y/N") == 1
    chat.type("quit\r")
    assert chat.finish() == 0

    models = [request.model for request in server.requests]
    assert models == ["gemma-4-31b-it", *["gemini-3.8-flash"] * 2, *["gemma-4-31b-it"] * 2]
    assert "actually returned 'ca'" in server.requests[2].text
    assert server.requests[-1].results == [("reverse_text", True, "desserts")]
    assert (home / "tools" / "reverse_text.py").read_text() == REVERSE

    server.script("Miso.")
    chat = terminal()
    assert "Nova: reward" in chat.say("reverse the string drawer")
    chat.say("what is my cat called?")
    assert len(server.requests) == 6 and "my cat is called Miso" in server.requests[-1].system
    assert "[y/N" not in chat.text and not server.refusals


@pytest.mark.parametrize("faults", [sorted(FAULTS)[start::4] for start in range(4)], ids="abcd")
def test_the_next_message_works_after_each_fault(server, terminal, faults):
    chat = terminal(NOVA_CHAT_MODEL="gemini-3.6-flash", NOVA_QUOTA_WAIT="0.2")
    for name in faults:
        server.default = FAULTS[name]
        assert "gemini-3.6-flash" in chat.say("hello there"), name
        server.default = f"Recovered from {name.replace('_', ' ')}."
        assert server.default in chat.say("hello again")
    assert KEY.encode() not in chat.raw


def test_a_silent_model_times_out_and_the_next_one_answers(server, terminal):
    server.script(hang(), "Second here.")
    said = terminal(NOVA_MODEL_TIMEOUT="1").say("hello")
    assert "Trying gemma-4-26b-a4b-it" in said and "Second here." in said


def test_edits_to_the_markdown_apply_from_the_next_message(server, terminal, home):
    server.default = "Indeed."
    chat = terminal()
    assert "Nova: Indeed." in chat.say("hello")
    (home / "personality.md").write_text("You are Jeeves, a valet.")
    (home / "context.md").write_text("The user is Bertie.")
    (home / "memory.md").write_text("* Aunt Agatha is coming\n")
    assert "Jeeves: Indeed." in chat.say("hello again")
    assert all(text in server.requests[-1].system for text in ("a valet", "Bertie", "Aunt Agatha"))


@pytest.fixture
def nothing_listening(server, monkeypatch, settings):
    """No key, and the places where local servers are looked for lead to the scripted one."""
    for name in ("GEMINI_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    settings(OLLAMA_HOST=server.url, LLAMA_ARG_PORT=server.url.rpartition(":")[2])


def test_without_a_model_nova_still_does_what_needs_none(nothing_listening, terminal):
    chat = terminal(wait="without a model:")
    assert "No model is set up" in chat.say("")
    assert "= 105" in chat.say("calculate 15 * 7")
    assert "Remembered" in chat.say("remember that I like tea")
    assert "GEMINI_API_KEY" in chat.say("tell me a joke")
    assert "/setup" in terminal(columns=300).text


def test_a_pasted_key_is_hidden_tried_and_saved(nothing_listening, server, terminal, home):
    server.script(FAULTS["bad_key"], "OK", "Hello.")
    chat = terminal(wait="without a model:")
    chat.say("1", until="hidden")
    assert "not saved" in chat.say("a-wrong-key-123", until="hidden")
    assert not (home / ".env").exists()
    chat.say(KEY)
    assert "Hello." in chat.say("hi")
    assert KEY in (home / ".env").read_text() and (home / ".env").stat().st_mode & 0o777 == 0o600
    assert KEY.encode() not in chat.raw and b"a-wrong-key" not in chat.raw


def test_a_local_server_is_found_and_used(nothing_listening, server, terminal):
    server.pages["/api/tags"] = {"models": [{"name": "gemma3:4b"}]}
    server.script("From Ollama.")
    chat = terminal(wait="without a model:")
    assert "2. Ollama: gemma3:4b" in chat.text
    chat.say("2")
    assert "From Ollama." in chat.say("hi")
