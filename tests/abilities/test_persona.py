import pytest
from driver import NO, YES, listing
from fake_server import call

from agent import Turn


def test_an_edit_is_a_diff_on_a_card_in_the_ledger_and_can_be_undone(server, terminal, home):
    (home / "personality.md").write_bytes(original := b"\xef\xbb\xbfYou are Nova.\r\n- Be casual.\r\n")
    server.script(call("edit_self", file="personality.md", old="Be casual.", new="Be formal."), "Very well.")
    chat = terminal()
    card = chat.card("Be more formal from now on")
    assert "edit_self" in server.requests[0].tools and "-- Be casual." in card and "+- Be formal." in card
    chat.say("y")
    assert (home / "personality.md").read_bytes() == original.replace(b"casual", b"formal")
    assert "Be formal." in server.requests[-1].system and listing("log")[-1]["event"] == "edit"
    chat.say("/undo")
    assert (home / "personality.md").read_bytes() == original


def test_any_message_can_reach_it_through_the_menu(server, agent, user):
    server.script(
        call("enable", name="edit_self"), call("edit_self", file="goals", new="- Learn Welsh"), "Fine."
    )
    user.answers = [YES]
    Turn(agent(), "Ziel: Walisisch lernen").run()
    assert ["edit_self" in request.tools for request in server.requests] == [False, True, True]
    assert "# Goals\n\n- Learn Welsh" in server.requests[-1].system


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ({"file": "context", "new": "x"}, NO),
        ({"file": "context", "old": "absent", "new": "x"}, YES),
        ({"file": "../agent.py", "new": "x"}, YES),
        ({"file": "memory", "new": "x"}, YES),
    ],
)
def test_nothing_else_changes_anything(server, agent, user, home, arguments, answer):
    before = {path: path.read_bytes() for path in home.glob("*.md")}
    server.script(call("edit_self", **arguments), "No.")
    user.answers = [answer]
    assert not Turn(agent(), "change").run().ok
    assert {path: path.read_bytes() for path in home.glob("*.md")} == before
