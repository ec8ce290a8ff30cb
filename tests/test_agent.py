"""The turn, driven in this process."""

import pytest
from driver import NEED, NO, REVERSE, YES, fenced
from fake_server import call, calls, thinking

from agent import Turn
from conversation.transcript import Conversation
from core.errors import NovaError

TUTORIAL = """
    DESCRIPTION = "Shout the request."
    TRIGGERS = ["shout", "delete"]
    def run(argument: str) -> str:
        return argument.upper()
"""


def test_a_plain_trigger_offers_the_tool_and_runs_nothing(server, agent, user, write_tool):
    write_tool("shout", TUTORIAL)
    server.script("I won't.")
    assert Turn(agent(), "please do NOT delete anything").run().text == "I won't."
    assert "shout" in server.requests[0].tools and not user.cards


def test_a_tutorial_tool_gets_the_request_as_its_argument(server, agent, user, write_tool):
    write_tool("shout", TUTORIAL)
    user.answers = [YES]
    server.script(call("shout"), "Done.")
    Turn(agent(), "shout hello").run()
    assert server.requests[-1].results == [("shout", True, "SHOUT HELLO")]


def test_a_declined_trigger_leaves_the_message_to_the_model(server, agent):
    server.script("Table for 2 it is.")
    assert Turn(agent(), "book a table for 2").run().text == "Table for 2 it is."


def test_a_direct_result_enters_the_history(server, agent):
    nova = agent()
    assert Turn(nova, "0.1 + 0.2").run().text.endswith("= 0.3")
    server.script("Yes.")
    Turn(nova, "is that right?").run()
    assert "= 0.3" in server.requests[0].text


def test_a_tool_that_acts_never_runs_on_a_trigger_alone(server, agent, user, write_tool):
    write_tool(
        "wipe", 'DESCRIPTION="x"\nTRIGGERS=["wipe {path}"]\nEFFECTS={"write":["{path}"]}\ndef run(path): ...'
    )
    server.script("Sure?")
    assert Turn(agent(), "wipe notes.txt").run().text == "Sure?" and not user.cards


def test_a_bad_call_goes_back_as_an_error_and_is_not_announced_as_success(server, agent, user):
    server.script(call("calculator", formula="1+1"), "All done!")
    result = Turn(agent(), "hello").run()
    (name, ok, text) = server.requests[-1].results[0]
    assert not ok and "expression is missing" in text
    assert not result.ok and f"The last call to {name} did not succeed." in user.notices


def test_several_steps_and_parallel_calls(server, agent):
    first = calls(call("calculator", expression="2+2"), call("calculator", expression="3*3"))
    server.script(first, call("calculator", expression="4+9"), "13")
    assert Turn(agent(), "hello").run().ok
    assert [text[-2:].strip() for _, _, text in server.requests[-1].results] == ["4", "9", "13"]


@pytest.mark.parametrize("cycle", [["1+1"], ["1+1", "2+2", "3+3"]])
def test_repeats_and_cycles_are_stopped(server, agent, cycle):
    server.script(*[call("calculator", expression=each) for each in cycle] * 3)
    nova = agent()
    with pytest.raises(NovaError, match="kept calling"):
        Turn(nova, "hello").run()
    assert len(server.requests) == 2 * len(cycle) + 1
    server._queue.clear()
    server.script("Fine.")
    assert Turn(nova, "hello").run().ok and not server.refusals


def test_ctrl_c_at_a_card_still_answers_every_call(server, agent, user, write_tool, monkeypatch):
    write_tool("shout", TUTORIAL)

    def interrupt(card):
        raise KeyboardInterrupt

    monkeypatch.setattr(user, "ask", interrupt)
    server.script(calls(call("shout", argument="a"), call("calculator", expression="1+1")), "Fine.")
    nova = agent()
    with pytest.raises(KeyboardInterrupt):
        Turn(nova, "hello").run()
    nova.gate.open(Conversation(nova.gate.conversation.id))
    Turn(nova, "hello").run()
    assert [ok for _, ok, _ in server.requests[-1].results] == [False, False] and not server.refusals


def test_a_skipped_draft_leaves_nothing_and_is_not_forged_again(server, agent, user, home):
    user.answers = [NO]
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="a"), call("reverse_text", text="b"), NEED)
    assert not Turn(agent(), "mirror a").run().ok
    assert len(user.cards) == 1 and len(server.requests) == 5 and not list((home / "tools").iterdir())


def test_a_call_to_an_unknown_tool_forges_it(server, agent, user):
    user.answers = [YES]
    server.script(call("flip", text="abc"), fenced(REVERSE), "cba")
    assert Turn(agent(), "flip abc").run().ok
    assert server.requests[-1].results == [("flip", True, "cba")]


def test_a_draft_that_is_never_called_gets_a_card_without_arguments(server, agent, user, home):
    user.answers = [YES]
    server.script(NEED, fenced(REVERSE), "It is ready.")
    Turn(agent(), "learn to mirror words").run()
    assert "Arguments" not in dict(user.cards[0].rows) and (home / "tools" / "reverse_text.py").exists()


def test_an_overlooked_tool_is_offered_first_and_a_second_need_forges(
    server, agent, user, write_tool, settings
):
    settings(NOVA_TOOLS_OFFERED=1)
    write_tool("roman", 'DESCRIPTION = "Convert to Roman numerals."\ndef run(n: int): ...')
    user.answers = [YES]
    need = "I need a new tool for this. It converts integers to Roman numerals."
    server.script(need, need, fenced(REVERSE), "Ready.")
    Turn(agent(), "how would Caesar put it?").run()
    assert ["roman" in request.tools for request in server.requests[:2]] == [False, True]
    assert server.requests[2].model == "gemini-3.8-flash"


def test_the_phrase_in_a_thought_or_a_result_forges_nothing(server, agent, user, write_tool):
    write_tool("parrot", 'DESCRIPTION = "Talk."\ndef run(): return "I need a new tool for this."')
    user.answers = [YES]
    server.script(call("parrot"), thinking(NEED, "It squawked."))
    assert Turn(agent(), "hello").run().text == "It squawked." and len(server.requests) == 2


def test_the_text_protocol_drives_the_same_turn(server, agent, settings):
    settings(NOVA_CHAT_MODEL="openai:small", NOVA_TOOL_PROTOCOL="text")
    server.script(call("calculator", expression="6*7"), "42")
    assert Turn(agent(), "hello").run().ok
    assert server.requests[-1].text_protocol and "= 42" in server.requests[-1].results[0][2]


def test_a_key_that_the_user_types_is_neither_sent_nor_saved(server, agent, home):
    server.script("Careful.")
    nova = agent()
    Turn(nova, f"my key is {server.env['GEMINI_API_KEY']}").run()
    assert "my key is [secret]" in server.requests[0].text
    assert server.env["GEMINI_API_KEY"] not in nova.gate.conversation.path.read_text()


@pytest.mark.parametrize("message", ["1/2 million * 2", "Round 2", "$5 - $10", "now minus 3 plus 2", "7/2"])
def test_the_calculator_leaves_a_doubtful_message_to_the_model(server, agent, message):
    server.script(call("Calculator", expression="7/2"), "Asked.")
    assert Turn(agent(), message).run().text == "Asked."
    assert server.requests[-1].results[0][1:] == (True, "7 ÷ 2 = 3.5")


def test_looking_again_after_each_change_is_no_cycle(server, agent, home):
    (home / "workspace" / "todo.txt").write_text("a b c")
    look = call("read_file", path="todo.txt")
    steps = [step for name in "abc" for step in (look, call("write_file", path=name, content=name))]
    server.script(*steps, calls(*[call("calculator", expression="1+1") for _ in range(3)]), "Done.")
    assert Turn(agent(), "hello").run().ok


def test_a_repeated_change_is_not_made_and_not_passed_off_as_made(server, agent, home):
    server.script(*[call("write_file", path="a", content="x", append=True) for _ in range(2)], "Done.")
    Turn(agent(), "hello").run()
    assert (home / "workspace" / "a").read_text() == "x" and "NOT run" in server.requests[-1].results[1][2]


@pytest.mark.parametrize(
    ("message", "value"),
    [("what is the echo of tea?", "tea"), ('echo "tea".', "tea"), ("echo Hello, world!", "Hello, world!")],
)
def test_a_slot_takes_the_closing_mark_only_where_it_may_be_meant(agent, user, write_tool, message, value):
    triggers = 'TRIGGERS = {"echo {text}", "what is the echo of {text}"}'
    write_tool("echo", f'DESCRIPTION = "Echo."\n{triggers}\ndef run(text): return text')
    user.answers = [YES]
    assert Turn(agent(), message).run().text == value


def test_a_message_may_start_with_a_folder_and_a_fact_may_hold_an_option(server, nova):
    server.script("Clear it.")
    assert "Clear it." in nova(stdin="/tmp is full\n").stdout
    assert "I prefer --json output" in nova("memory", "add", "I", "prefer", "--json", "output").stdout


def test_a_hundred_calls_in_one_reply_keep_the_request_in_its_budget(server, agent):
    server.script(calls(*(call("recall", query=f"thing number {n}") for n in range(100))), "Done.")
    assert Turn(agent(), "look them all up").run().ok and not server.refusals
    last = server.requests[-1]
    assert len(last.raw) < 4 * 5000 and f"next {100 - len(last.results)} calls ran too" in last.text
