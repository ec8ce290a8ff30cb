import pytest
from driver import ALWAYS, NO, YES, listing
from fake_server import call

from abilities import skills
from agent import Turn
from core.errors import NovaError

SKILL = "---\nname: invoice\ndescription: Make an invoice. Use when: billing\nlicense: MIT\n---\n# Steps\nRun make.py\n"
SCRIPT = """\
import os, sys
from lib import VAT
open("out.txt", "w").write(f"{sys.argv[1]} {VAT}")
print(os.path.exists("../.env"), os.path.exists("../skills"), os.access(__file__, os.W_OK))
"""


@pytest.fixture
def folder(home):
    folder = home / "skills" / "invoice"
    (folder / "scripts").mkdir(parents=True)
    for name, text in {"SKILL.md": SKILL, "scripts/make.py": SCRIPT, "lib.py": "VAT = 25"}.items():
        (folder / name).write_text(text)
    (home / ".env").write_text("A=1")
    return folder


def test_a_dropped_in_skill_is_listed_loaded_and_its_script_runs_confined(server, agent, user, folder, home):
    run = call("run_skill_script", name="invoice", script="scripts/make.py", arguments=["$(x); a"])
    server.script(
        call("use_skill", name="invoice"), call("use_skill", name="invoice", file="lib.py"), run, "Made."
    )
    user.answers, nova = [ALWAYS, NO], agent()
    assert Turn(nova, "bill Acme").run().ok
    first, last = server.requests[0], server.requests[-1]
    assert "- invoice: Make an invoice. Use when: billing" in first.system and "Run make.py" not in first.text
    assert "run_skill_script" not in first.tools and "run_skill_script" in server.requests[1].tools
    assert [text for _, _, text in last.results][1:] == ["VAT = 25", "False False False\n"]
    assert (home / "workspace" / "out.txt").read_text() == "$(x); a 25" and user.cards[0].body == SCRIPT
    server.script(run, "Again.", run, "No.")
    Turn(nova, "again").run()
    (folder / "lib.py").write_text("VAT = 99")
    assert len(user.cards) == 1 and not Turn(nova, "again").run().ok and len(user.cards) == 2


@pytest.mark.parametrize("file", ["../../.env", "link", "/etc/passwd", "scripts", "a\0b"])
def test_nothing_outside_a_skill_is_read_through_it(agent, folder, home, file):
    (folder / "link").symlink_to(home / ".env")
    with pytest.raises(NovaError, match="has no file"):
        agent().skills.use("invoice", file)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\r\n---\r\nName: x\r\nDescription: Do it: well\r\n---\r\nBody",
        "---\ndescription: >\n  Do it:\n  well\nmetadata:\n  a: 1\n---\nBody",
        "--- \ndescription: 'Do it: well'\n---",
    ],
)
def test_front_matter_as_people_write_it(folder, text):
    (folder / "SKILL.md").write_bytes(text.encode())
    assert listing("skills")[0]["description"] == "Do it: well"


@pytest.mark.parametrize(
    "text", ["No front matter", "---\nname: x\n---\n", "---\na: [\n---\n", "---\na: " + "[" * 9000 + "\n---"]
)
def test_a_broken_skill_costs_one_warning(agent, user, folder, text):
    (folder / "SKILL.md").write_text(text)
    nova = agent()
    assert nova.skills.listed() == nova.skills.listed() == {} and len(user.notices) == 1


def test_many_skills_take_a_bounded_part_of_the_prompt(agent, folder):
    for n in range(200):
        (folder.parent / f"a{n}").mkdir()
        (folder.parent / f"a{n}" / "SKILL.md").write_text(
            f"---\ndescription: {'Something else. ' * 20}\n---\n"
        )
    listed = agent().skills.for_prompt("an invoice, please")
    assert "- invoice:" in listed and len(listed) < 1600


def test_nova_proposes_a_skill_and_then_a_change(server, agent, user, home, nova):
    odd = 'Use when: "x"\n---\nname: other # y'
    server.script(
        *(call("save_skill", name="Tea Time", description=odd, body=b) for b in ("Boil.", "Boil twice.")),
        "OK.",
    )
    user.answers = [YES, YES]
    Turn(agent(), "save that as a skill").run()
    assert "Boil." in user.cards[0].body and "+Boil twice." in user.cards[1].body
    nova("undo")
    saved = (home / "skills" / "tea-time" / "SKILL.md").read_text()
    assert skills.parse(saved) == ({"name": "tea-time", "description": odd}, "\nBoil.\n")


def test_plain_values_that_yaml_would_refuse_or_cut():
    head = "description: `git` help for issue #12\nargument-hint: [file] [mode]\nmetadata: {a: b}"
    assert skills.parse(f"---\n{head}\n---\n")[0] == {
        "description": "`git` help for issue #12",
        "argument-hint": "[file] [mode]",
        "metadata": {"a": "b"},
    }
