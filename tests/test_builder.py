import random

import pytest
from driver import REVERSE, fenced
from fake_server import finish

from conversation.modules import extract_module, with_imports, without_check
from conversation.prompts import template
from core.errors import NovaError

NO_CHECK = REVERSE[: REVERSE.index("\n\ndef check")]
WITH_FENCE = REVERSE + 'SAMPLE = """\n```\ncode\n```\n"""\n'


@pytest.fixture
def forge(server, agent):
    def run(*replies):
        server.script(*replies)
        nova = agent()
        nova.registry.refresh()
        return nova.builder.forge("mirror abc", "mirrors a text")

    return run


@pytest.mark.parametrize(
    "reply",
    [
        REVERSE,
        fenced(REVERSE),
        fenced(REVERSE).replace("\n", "\r\n"),
        f"```\n{REVERSE}```",
        f"Here: ```python\n{REVERSE.rstrip()}```",
        f"{REVERSE}\n- it reverses a text\n- the check passes",
        f"{REVERSE}\nhope that this helps you",
        f"````python\n{REVERSE}````",
        f"NOTE: with n = 0 it is simple.\n{REVERSE}",
        f"~~~py\n{REVERSE}~~~",
        f"```python\n{REVERSE}",
        f"Sure! Here's the module:\n\n{REVERSE}\nLet me know if that's not right.",
        f"Install:\n```sh\npip install x\n```\n{fenced(REVERSE)}\nUse:\n```python\nrun('a')\n```",
        f"{fenced(REVERSE.replace('::-1', '::1'))}\nOops, corrected:\n{fenced(REVERSE)}",
        "1. The module:\n   ```python\n"
        + "".join(f"   {line}\n" for line in REVERSE.splitlines())
        + "   ```",
        f"```python\n{NO_CHECK}```\nAnd its check:\n```python\n{REVERSE[len(NO_CHECK) :]}```",
    ],
)
def test_the_module_is_found_however_it_is_wrapped(reply):
    assert extract_module(reply) == REVERSE


@pytest.mark.parametrize("opening", ["rates = {}", "class A:\n    pass", "TEXT = '''a\n  \nb'''"])
def test_a_bare_module_is_taken_whole(opening):
    assert extract_module(f"{opening}\n{REVERSE}") == f"{opening}\n{REVERSE}"


def test_a_drafts_warnings_and_depth_stay_off_the_screen(forge, recwarn):
    odd = "if " + "1+" * 400 + "1: pass\nX = 1if True else '\\d'\n"
    assert forge(fenced(REVERSE + odd)).check == "passed"
    assert not [each for each in recwarn if each.category in (SyntaxWarning, DeprecationWarning)]


def test_a_fence_inside_a_string_does_not_end_the_module():
    assert extract_module(fenced(WITH_FENCE)) == WITH_FENCE


def test_any_reply_gives_some_text():
    generator = random.Random(1)
    pieces = [*fenced(REVERSE).splitlines(), "```", "\0", "(" * 300, "\ud800", "  ", "~~~"]
    for _ in range(300):
        assert isinstance(
            extract_module("\n".join(generator.choices(pieces, k=generator.randrange(25)))), str
        )


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (finish("MAX_TOKENS", f"```python\n{NO_CHECK}"), "cut off"),
        ("I cannot do that.", "cannot be used"),
        (fenced(REVERSE.replace("def run", "def go")), "no top-level function named run"),
        (fenced(REVERSE.replace("[::-1]", "[::-1")), "SyntaxError at line"),
        (fenced("import nonesuch\n" + REVERSE), "REQUIRES"),
        (fenced(REVERSE.replace('"cba"', '"abd"')), "may be in check()"),
        (fenced(REVERSE.replace("reverse the string {text}", "{text}")), "would match any message"),
        (fenced(NO_CHECK), "no check()"),
        (fenced(REVERSE.replace('== "cba"', "is not None")), "rubbish"),
        (fenced(REVERSE.replace('run("abc") == "cba"', "True")), "never calls run()"),
    ],
)
def test_each_flaw_is_named_in_the_repair_request(forge, server, first, told):
    draft = forge(first, fenced(REVERSE))
    assert draft.check == "passed" and told in server.requests[1].text


@pytest.mark.parametrize(
    ("source", "mended"),
    [
        ("x = hashlib.md5(Path(y))", "import hashlib\nfrom pathlib import Path\n\nx = hashlib.md5(Path(y))"),
        ('"""Doc."""\nx = math.pi', '"""Doc."""\nimport math\n\nx = math.pi'),
        (
            "from __future__ import annotations\nx = math.pi",
            "from __future__ import annotations\nimport math\n\nx = math.pi",
        ),
    ],
)
def test_forgotten_imports_are_added(source, mended):
    assert with_imports(source) == mended


@pytest.mark.parametrize(
    "source",
    [
        "import os.path\nos.getcwd()",
        "from datetime import datetime\ndatetime.now()",
        "def run(string): return string.upper()",
        "from time import *\ntime.x",
        "numpy.zeros(1)",
        "not python (",
    ],
)
def test_no_other_import_is_added(source):
    assert with_imports(source) == source


def test_a_forgotten_import_costs_no_request(forge, server):
    draft = forge(fenced(REVERSE.replace("text[::-1]", "operator.getitem(text, slice(None, None, -1))")))
    assert draft.check == "passed" and draft.tool.source.startswith("import operator\n")


def test_a_check_is_cut_out_with_the_block_that_runs_it():
    assert without_check(REVERSE + "if __name__ == '__main__':\n    check()\n") == NO_CHECK


def test_a_guess_that_is_repeated_is_taken_out_of_sight(forge, server):
    guess = fenced(REVERSE.replace('"cba"', '"guessed value"'))
    assert forge(guess, guess, fenced(REVERSE)).check == "passed"
    assert "guessed value" in server.requests[1].text
    assert "guessed value" not in server.requests[2].text and "text[::-1]" in server.requests[2].text


def test_a_guess_at_the_users_own_answer_gets_a_new_check_at_once(forge, server):
    guess = REVERSE.replace('run("abc") == "cba"', 'run("mirror") == "guessed value"')
    draft = forge(fenced(guess), fenced(REVERSE[len(NO_CHECK) :].lstrip()))
    assert (draft.check, draft.tool.source) == ("passed", REVERSE)
    assert not any(word in server.requests[1].text for word in ("mirror", "guessed value", "rorrim"))


def test_a_new_check_that_fails_too_leads_to_a_repair_of_the_code(forge, server):
    broken = REVERSE.replace("::-1", "::1").replace('"abc"', '"mirror"')
    draft = forge(fenced(broken), fenced(REVERSE[len(NO_CHECK) :].lstrip()), fenced(REVERSE))
    assert draft.tool.source == REVERSE and "run('abc') actually returned 'abc'" in server.requests[2].text


@pytest.mark.parametrize("module", template("example").split("\n---\n"))
def test_the_examples_need_no_repair(forge, module):
    assert forge(module).check == "passed"


def test_a_path_that_would_be_denied_is_declared_before_the_card(forge, server):
    declared = template("example").split("\n---\n")[0]
    draft = forge(declared.replace("EFFECTS", "UNUSED"), declared)
    assert draft.tool.effects.read and "denied the path given as source" in server.requests[1].text


def test_a_missing_check_is_asked_for_once(forge, server):
    assert forge(*[fenced(NO_CHECK)] * 3).check == "unchecked"
    assert len(server.requests) == 2


def test_a_draft_that_keeps_failing_is_not_offered(forge, server):
    with pytest.raises(NovaError, match=r"(?s)3 tries.*run\('abc'\) actually returned 'abc'"):
        forge(*[fenced(REVERSE.replace("::-1", "::1"))] * 4)
    assert len(server.requests) == 3


def test_an_offline_check_is_good_for_a_tool_that_needs_the_world(forge):
    source = (
        REVERSE.replace('run("abc") == "cba"', "len(NAME) == 12") + 'EFFECTS = {"read": ["/proc/meminfo"]}\n'
    )
    assert forge(fenced(source)).check == "checked offline"


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("ReverseText.py", "reverse_text"),
        ("tool", "reverse_text"),
        ("../../agent", "agent"),
        ("calculator", "calculator_2"),
        ("broken", "broken_2"),
    ],
)
def test_names_are_plain_and_never_taken(forge, write_tool, given, name):
    write_tool("broken", "not python (")
    assert forge(fenced(REVERSE.replace("reverse_text", given))).tool.name == name
