from driver import NEED, REVERSE, fenced, listing
from fake_server import call

WRITER = (
    'DESCRIPTION = "x"\nEFFECTS = {"write": ["{path}"]}\ndef run(path):\n    open(path, "w").write("x")\n'
)


def park_a_draft(server, nova):
    server.script(NEED, fenced(REVERSE), call("reverse_text", text="stressed"))
    done = nova("-p", "mirror stressed", status=3)
    (row,) = listing("inbox")
    assert done.stdout == "" and f"inbox approve {row['id']}" in done.stderr
    return row["id"]


def test_approving_carries_out_the_waiting_call(server, nova, home):
    name = park_a_draft(server, nova)
    assert not list((home / "tools").iterdir()) and "text[::-1]" in nova("inbox", "show", name).stdout
    assert nova("inbox", "approve", name).stdout == "desserts\n"
    assert listing("inbox") == [] and "No request" in nova("inbox", "approve", name, status=1).stderr
    (row,) = (row for row in listing("tools") if row["name"] == "reverse_text")
    assert (row["maker"], row["request"], row["check"], row["calls"]) == (
        "gemini-3.8-flash",
        "mirror stressed",
        "passed",
        1,
    )
    server.script("Yes.")
    nova("-c", "-p", "did it work?")
    assert "desserts" in server.requests[-1].text and not server.refusals


def test_a_skipped_draft_leaves_nothing(server, nova, home):
    nova("inbox", "skip", park_a_draft(server, nova))
    assert listing("inbox") == [] and not list((home / "tools").iterdir())


def test_a_file_that_took_the_name_meanwhile_is_not_overwritten(server, nova, write_tool):
    name = park_a_draft(server, nova)
    mine = write_tool("reverse_text", WRITER)
    assert "stays as it is" in nova("inbox", "approve", name, status=1).stderr and mine.read_text() == WRITER
    mine.unlink()
    assert nova("inbox", "approve", name).stdout == "desserts\n"


def test_piped_input_cannot_answer_a_card(nova, write_tool):
    write_tool("flip", REVERSE)
    assert nova(stdin="reverse the string abc\ny\n", status=3).stdout == ""


def test_a_late_yes_does_not_cover_an_edit_made_since(nova, write_tool):
    write_tool("flip", REVERSE)
    nova("tools", "run", "flip", "text=abc", status=3)
    write_tool("flip", REVERSE + "# other\n")
    assert nova("inbox", "approve", listing("inbox")[0]["id"], status=3).stdout == ""


def test_bulk_approval_leaves_what_reaches_out(nova, write_tool, tmp_path, home):
    for name, effects in {
        "plain": {},
        "net": {"network": ["127.0.0.1:9"]},
        "keyed": {"secrets": ["A_KEY"]},
        "runs": {"programs": True},
    }.items():
        write_tool(name, f'DESCRIPTION = "x"\nEFFECTS = {effects}\ndef run():\n    return "ran"\n')
        nova("tools", "run", name, status=3)
    write_tool("inside", WRITER)
    nova("tools", "run", "inside", "path=a.txt", status=3)
    write_tool("outside", WRITER)
    nova("tools", "run", "outside", f"path={tmp_path / 'a.txt'}", status=3)
    nova("inbox", "approve", "all")
    assert {row["tool"] for row in listing("inbox")} == {"net", "keyed", "runs", "outside"}
    assert (home / "workspace" / "a.txt").exists() and not (tmp_path / "a.txt").exists()


def test_a_damaged_request_can_be_skipped(server, nova, home):
    park_a_draft(server, nova)
    (home / ".nova/inbox/000000.json").write_text("{}")
    assert "000000.json is damaged" in nova("inbox").stderr
    nova("inbox", "skip", "all")
    assert not list((home / ".nova/inbox").iterdir())
