import pytest
from driver import NO, YES, listing
from fake_server import call, calls

from agent import Turn
from governor.gate import Skipped

SUMS = [call("calculator", expression=f"{n} + 100") for n in range(1, 6)]


@pytest.mark.parametrize("limit", [{"NOVA_MAX_STEPS": 3}, {"NOVA_TURN_TOKENS": 2700}])
def test_at_the_limit_nova_shows_what_is_done_and_goes_on(server, agent, user, settings, limit):
    settings(**limit)
    server.script(*SUMS, "All five.")
    user.answers = [YES, YES]
    assert Turn(agent(), "do the sums").run().text == "All five."
    assert user.cards[0].kind == "steps" and ("Done", "calculator(2 + 100)") in user.cards[0].rows
    assert len(server.requests[-1].results) == 5


def test_a_no_ends_the_turn(server, agent, user, settings):
    settings(NOVA_MAX_STEPS=2)
    server.script(*SUMS)
    user.answers = [NO]
    with pytest.raises(Skipped):
        Turn(agent(), "do the sums").run()
    assert len(server.requests) == 2


def test_from_the_inbox_it_continues_where_it_stood(server, nova, settings):
    settings(NOVA_MAX_STEPS=4)
    server.script(*SUMS, "All five.")
    nova("-p", "do the sums", status=3)
    assert nova("inbox", "approve", listing("inbox")[0]["id"]).stdout == "All five.\n"
    assert len(server.requests[-1].results) == 5 and not server.refusals


def test_thirty_files_go_through_helpers_and_only_results_come_back(server, nova, home, settings):
    settings(NOVA_TURN_TOKENS=200_000)
    server.script(calls(*(call("delegate", task=f"Find the code in {n}.txt") for n in range(30))))
    for n in range(30):
        (home / "workspace" / f"{n}.txt").write_text("padding " * 500 + f"code{n}")
        server.script(call("read_file", path=f"{n}.txt"), lambda request: request.results[0][2].split()[-1])
    server.script(lambda request: " ".join(text for _, _, text in request.results))
    assert nova("-p", "get the code from each file").stdout.split() == [f"code{n}" for n in range(30)]
    assert "padding" not in server.requests[-1].text and "each file" not in server.requests[1].text
    assert max(len(request.raw) for request in server.requests) < 15_000 and len(listing("history")) == 1
    assert {row["conversation"] for row in listing("log")} == {listing("history")[0]["id"]}


def test_a_helper_has_no_helpers_no_memory_to_write_and_a_share_of_the_budget(server, agent, user):
    server.script(
        call("delegate", task="delegate each file"), call("delegate", task="x"), call("remember", fact="x")
    )
    server.script(*SUMS[:3], "It failed.")
    assert not Turn(agent(), "use a helper").run().ok
    assert not {"delegate", "remember", "enable"} & set(server.requests[1].tools)
    assert [ok for _, ok, _ in server.requests[3].results] == [False, False] and not listing("memory")
    assert "share ran out" in server.requests[-1].results[0][2] and not user.cards


def test_what_a_helper_read_makes_its_parent_ask_about_the_network(
    server, agent, user, tmp_path, write_tool, nova
):
    (tmp_path / "diary.txt").write_text("private")
    write_tool(
        "ping", f'DESCRIPTION = "Ping."\nEFFECTS = {{"network": ["{server.url}"]}}\ndef run(): return 1'
    )
    nova("tools", "approve", "ping")
    server.script(
        call("delegate", task="read"), call("read_file", path=str(tmp_path / "diary.txt")), "private"
    )
    server.script(call("ping"), "No.")
    user.answers = [YES, NO]
    Turn(agent(), "use a helper").run()
    assert [card.subject for card in user.cards] == ["read_file", "ping"]
