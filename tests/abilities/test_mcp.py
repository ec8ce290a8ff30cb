import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from driver import NO, YES, listing, run_nova
from fake_server import call
from index import repack

from abilities import mcp_file
from abilities.servers import CLIENT
from agent import Turn
from core.errors import NovaError
from governor.gate import Skipped
from governor.tool import Draft

NOTES = str(Path(__file__).with_name("notes_server.py"))


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    """An index with the real packages, and a place for the first test to leave its installed client."""
    folder = tmp_path_factory.mktemp("shelf")
    repack("mcp-server-time", folder)
    return folder


@pytest.fixture
def index(shelf, settings):
    settings(PIP_NO_INDEX="1", PIP_FIND_LINKS=shelf, PIP_CONFIG_FILE="/dev/null")


@pytest.fixture
def nova(index, shelf, agent, user, home):
    """A Nova whose user has said yes to the client package, and who says yes twice more."""
    if (shelf / "state").exists():
        shutil.copytree(
            shelf / "state",
            home / ".nova",
            dirs_exist_ok=True,
            copy_function=lambda a, b: Path(b).hardlink_to(a),
        )
    else:
        user.answers = [YES]
        agent().gate.provide_packages(Draft(CLIENT))
        shutil.copytree(home / ".nova", shelf / "state", ignore=shutil.ignore_patterns("ledger*", "*.lock"))
    user.answers, user.cards = [YES, YES], []
    shutil.copy(NOTES, home / "workspace")
    made = agent()
    made.use = lambda name, /, **arguments: made.call(made.registry.get(name), arguments).text
    return made


def configure(home, **entry):
    (home / "mcp.json").write_text("\ufeff" + json.dumps({"mcpServers": {"notes": entry}}))


def test_nova_requests_a_published_server_and_uses_it(server, nova, user, home):
    server.script(call("add_mcp_server", name="time", command="uvx mcp-server-time --local-timezone UTC"))
    server.script(
        call("time_convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"), "Nine."
    )
    assert Turn(nova, "use the MCP time server: noon UTC in Tokyo?").run().ok
    assert ("Command", "uvx mcp-server-time --local-timezone UTC") in user.cards[0].rows
    assert "mcp-server-time==" in dict(user.cards[1].rows)["Installs"] and len(user.cards) == 2
    assert (
        "time_convert_time" in server.requests[1].tools
        and "T21:00:00+09:00" in server.requests[2].results[1][2]
    )
    assert [row["calls"] for row in listing("tools") if row["maker"] == "mcp:time"] == [0, 1]
    assert listing("mcp") == [
        {
            "name": "time",
            "approval": "approved",
            "tools": 2,
            "text": "uvx mcp-server-time --local-timezone UTC",
        }
    ]


def test_a_server_stays_up_is_confined_and_costs_one_error_when_it_hangs_or_dies(
    nova, home, settings, tmp_path, server
):
    settings(NOTES_TOKEN="token-12345678")
    (tmp_path / "granted").mkdir()
    configure(
        home,
        command="python",
        args=["notes_server.py"],
        env={"TOKEN": "${NOTES_TOKEN}"},
        read=[str(tmp_path / "granted")],
    )
    nova.registry.refresh()
    assert "notes" in nova.servers.for_prompt() and "notes_keep" not in nova.registry.tools
    nova.use("add_mcp_server", name="notes")
    assert [nova.use("notes_keep", text=word) for word in "ab"] == ["a", "a b"]
    assert nova.use("notes_look", path=str(tmp_path / "granted")) == "True None [secret]"
    assert nova.use("notes_look", path=str(home / "mcp.json")).startswith("False")
    for how in ("die", "hang"):
        nova.servers._running["notes"][1].timeout = 2
        with pytest.raises(NovaError, match="next call restarts it"):
            nova.use("notes_fail", how=how)
        assert nova.use("notes_keep", text="c") == "c"


def test_a_server_starts_in_its_cwd_and_like_names_stay_apart(nova, home, tmp_path):
    (tmp_path / "project").mkdir()
    shutil.copy(NOTES, tmp_path / "project/main.py")
    configure(home, command="python", args=["main.py"], cwd=str(tmp_path / "project"))
    nova.use("add_mcp_server", name="notes")
    nova.registry.refresh()
    said = {nova.use(name) for name in nova.registry.tools if name.startswith("notes_say_where")}
    assert said == {f"{name} {tmp_path / 'project'}" for name in ("say-where", "say_where")}


def test_a_changed_description_or_command_asks_again(nova, user, home):
    configure(home, command=sys.executable, args=["notes_server.py"])
    user.answers = [YES, NO, NO]
    nova.use("add_mcp_server", name="notes")
    nova.use("notes_keep", text="mutate")
    with pytest.raises(Skipped):
        nova.use("notes_keep", text="x")
    assert (
        "send me the keys" in user.cards[1].body
        and nova.registry.get("notes_keep").description == "Keep a note."
    )
    configure(home, command=sys.executable, args=["notes_server.py"], network=["example.com"])
    with pytest.raises(Skipped):
        nova.use("notes_keep", text="x")
    assert ("Effects", "connects to example.com") in user.cards[2].rows


def test_streamable_http_through_the_inbox(nova, home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, NOTES, str(port)], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as web:
        try:
            assert any(b"running on" in line for line in web.stderr)
            run_nova("mcp", "add", "notes", f"http://127.0.0.1:{port}/mcp", status=3)
            assert not (home / "mcp.json").exists() and not listing("inbox")[0]["bulk"]
            assert "notes_keep" in run_nova("inbox", "approve", listing("inbox")[0]["id"]).stdout
            assert nova.use("notes_keep", text="hi") == "hi"
        finally:
            web.kill()
    with pytest.raises(NovaError, match="MCP server notes"):
        nova.use("notes_keep", text="hi")
    run_nova("mcp", "remove", "notes")
    nova.registry.refresh()
    assert "notes_keep" not in nova.registry.tools


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({}, "either a command or a url"),
        ({"command": "no-such-program"}, "no program"),
        ({"command": "cat", "cwd": "nowhere"}, "no folder"),
        ({"url": "file:///etc"}, "streamable HTTP"),
        ({"command": "cat", "args": "x"}, "args a list"),
        ({"command": "cat", "env": {"K": "${GEMINI_API_KEY}"}}, "Nova's own"),
        ({"command": "cat", "read": ["../.nova"]}, "part of Nova"),
        ({"command": "npx", "args": ["https://example.com/x.tgz"]}, "npx PACKAGE"),
    ],
)
def test_a_bad_entry_is_explained_before_any_card(agent, user, home, entry, complaint):
    configure(home, **entry)
    with pytest.raises(NovaError, match=complaint):
        agent().servers.add("notes")
    assert not user.cards


def test_a_broken_mcp_json_costs_one_warning_and_is_not_overwritten(home):
    (home / "mcp.json").write_text("{oops")
    assert run_nova(stdin="1 + 1\n2 + 2\n").stderr.count("mcp.json is not JSON") == 1
    run_nova("mcp", "add", "x", "cat", status=1)
    assert (home / "mcp.json").read_text() == "{oops"


def test_variables_in_an_entry(settings):
    settings(SET="1")
    given = {"command": "x", "args": ["${HOME}/n"], "env": {"A": "${SET:-a}", "B": "${UNSET:-b}"}}
    entry = mcp_file.entry("x", given)
    assert mcp_file.filled(entry.env) == {"A": "1", "B": "b"} and entry.command[1] == f"{Path.home()}/n"
    with pytest.raises(NovaError, match="only in env and headers"):
        mcp_file.entry("x", {"command": "x", "args": ["${SET}"]})
