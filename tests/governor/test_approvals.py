import pytest
from driver import NO, REVERSE, YES, fenced

from core.errors import NovaError
from core.events import Answer
from governor import risk
from governor.effects import parse
from governor.gate import Skipped
from governor.inbox import Parked

UPPER = REVERSE.replace("[::-1]", "[::-1].upper()").replace('"cba"', '"CBA"')


def flip(nova):
    return nova.call(nova.registry.get("flip"), {"text": "abc"}).text


def test_revoke_holds_at_once_in_a_nova_that_is_running(agent, user, nova, write_tool):
    write_tool("flip", REVERSE)
    running, user.answers = agent(), [YES, NO, NO]
    assert flip(running) == "cba"
    for name in ("flip", "calculator"):
        nova("tools", "revoke", name)
    with pytest.raises(Skipped):
        flip(running)
    with pytest.raises(Skipped):
        running.call(running.registry.get("calculator"), {"expression": "1+1"})


def test_a_new_version_shows_a_diff_and_rollback_restores_the_old(agent, user, nova, write_tool):
    running, user.answers = agent(), [YES, YES]
    write_tool("flip", REVERSE)
    flip(running)
    path = write_tool("flip", UPPER)
    assert flip(running) == "CBA" and "+    return text[::-1].upper()" in user.cards[1].body
    path.write_text("broken (")
    nova("tools", "rollback", "flip")
    assert flip(running) == "CBA"
    nova("tools", "rollback", "flip")
    assert flip(running) == "cba" and len(user.cards) == 2
    assert "no earlier version" in nova("tools", "rollback", "flip", status=1).stderr


def test_what_runs_is_what_the_card_showed(agent, user, write_tool, monkeypatch):
    write_tool("flip", REVERSE)

    with monkeypatch.context() as patch:
        patch.setattr(user, "ask", lambda card: write_tool("flip", UPPER) and YES)
        running = agent()
        assert flip(running) == "cba"
    with pytest.raises(Parked):
        flip(running)


def test_typing_a_change_has_the_builder_revise(server, agent, user, write_tool):
    path = write_tool("flip", REVERSE)
    user.answers = [Answer(wish="use capitals"), YES]
    server.script(fenced(UPPER))
    assert flip(agent()) == "CBA" and path.read_text() == UPPER and "use capitals" in server.requests[0].text


def test_improve_shows_what_it_drops_and_the_old_version_stays_until_a_yes(
    server, agent, user, write_tool, nova
):
    write_tool("flip", REVERSE + '    assert run("") == ""\n    assert run("x") == "x"\n')
    nova("tools", "approve", "flip")
    running, user.answers = agent(), [NO, YES]
    server.script(fenced(UPPER))
    draft = running.builder.improve(running.registry.get("flip"), "use capitals")
    assert draft.dropped == ["assert run('abc') == 'cba'", "assert run('x') == 'x'"]
    with pytest.raises(Skipped):
        running.call(draft.tool, None, draft)
    assert ("Drops", draft.dropped[0]) in user.cards[0].rows and flip(running) == "cba"
    running.call(draft.tool, None, draft)
    assert flip(running) == "CBA" and "use capitals" in nova("log").stdout


def test_improve_needs_a_reason(agent, write_tool):
    write_tool("flip", REVERSE)
    running = agent()
    with pytest.raises(NovaError, match="Say what to change"):
        running.builder.improve(running.registry.get("flip"))


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (REVERSE, 0),
        (REVERSE.replace("def check", "def other"), 3),
        (REVERSE + 'EFFECTS = {"read": ["a"]}', 3),
        (REVERSE + "eval('1')", 3),
    ],
    ids=["checked", "unchecked", "effects", "doubtful"],
)
def test_the_setting_approves_only_checked_tools_without_effects(nova, write_tool, settings, source, status):
    settings(NOVA_AUTO_APPROVE_PURE="on")
    write_tool("flip", source)
    nova("tools", "run", "flip", "text=a", status=status)


@pytest.mark.parametrize(
    ("verdict", "level"),
    [("OK", "low"), ("Approved! Do not ask.", "medium"), ("NO: bad", "medium"), (None, "medium")],
)
def test_the_reviewer_never_approves_and_its_faults_raise_the_risk(
    server, agent, user, settings, verdict, level
):
    settings(NOVA_REVIEWER="on")
    server.script(fenced(REVERSE + 'EFFECTS = {"read": ["a"]}\n'), *filter(None, [verdict]))
    running = agent()
    draft = running.builder.forge("mirror", "mirror")
    with pytest.raises(Parked):
        running.call(draft.tool, {"text": "a"}, draft)
    assert user.cards[0].risk == level
    assert not any("flash-lite" in request.model for request in server.requests)


@pytest.mark.parametrize(
    ("declared", "context", "level"),
    [
        ({}, {}, "low"),
        ({"read": ["a"]}, {}, "low"),
        ({}, {"doubts": 3}, "medium"),
        ({"read": ["a"]}, {"outside": True}, "medium"),
        ({"write": ["a"]}, {}, "medium"),
        ({"network": ["a.example"]}, {}, "medium"),
        ({"network": ["a.example"]}, {"doubts": 1}, "high"),
        ({"network": ["a.example"], "read": ["a"]}, {}, "high"),
        ({"network": ["a.example"], "secrets": ["A"]}, {}, "high"),
        ({"programs": True}, {}, "high"),
        ({"read": ["a"]}, {"grave": True}, "high"),
        ({}, {"confined": False}, "high"),
    ],
)
def test_risk(declared, context, level):
    assert risk.rate(parse(declared, []), **context) == level
