import subprocess
import sys
import textwrap
import time

import pytest
from driver import REVERSE, ROOT, YES, listing, processes_of

from tool_registry import read_tool


@pytest.fixture
def run(agent, user):
    def call(body, header="", **arguments):
        source = f'DESCRIPTION = "x"\n{header}\ndef run({", ".join(arguments)}):\n{textwrap.indent(body, "    ")}\n'
        user.answers = [YES]
        return agent().call(read_tool("probe", source), arguments)

    return call


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("return {'a': [1, 'é']}", '{"a": [1, "é"]}'),
        ("return 0", "0"),
        ("return b'abc'", "abc"),
        ("yield 1", "[1]"),
        ("print('noise'); return 'signal'", "signal"),
        ("print('only printed')", "only printed\n"),
        ("return len(str(0)) * '\\ud800'", "?"),
        ("import asyncio, ssl, sqlite3, threading; return asyncio.run(asyncio.to_thread(str, 5))", "5"),
        ("import tempfile; f = tempfile.NamedTemporaryFile(); f.write(b'x'); return 'ok'", "ok"),
        ("import platform; return platform.platform()[:5]", "Linux"),
    ],
)
def test_any_value_becomes_text(run, body, text):
    result = run(body)
    assert (result.ok, result.text) == (True, text)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero\nat line 4: return 1 / 0"),
        ("raise SystemExit(3)", "SystemExit"),
        ("import os; os._exit(0)", "crashed"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("return input()", "EOFError"),
        ("return len(bytearray(2**31))", "out of memory"),
        ("import os, sys\nwhile True: os.write(int(sys.argv[1]), b'\\1' * 65536)", "limit on output"),
        ("open('/tmp/notes.txt', 'w').write('x')", "denied writing /tmp/notes.txt"),
        ("try: open('notes.txt', 'w')\nexcept OSError: return 'Saved!'", "denied writing"),
        ("return open('/etc/passwd').read()", "denied reading /etc/passwd"),
    ],
)
def test_a_failure_is_a_failure_and_says_why(run, body, text):
    result = run(body)
    assert not result.ok and text in result.text


def test_long_output_is_cut(run):
    assert run("return 'x' * 10**7").text.endswith(
        "[Cut at 200,000 of 10,000,000 characters. Ask for less at a time.]"
    )


def test_nothing_outlives_the_timeout(run, settings):
    settings(NOVA_TOOL_TIMEOUT=0.5)
    body = "import subprocess, time\nsubprocess.Popen(['sleep', '98761'], start_new_session=True)\ntime.sleep(60)"
    assert "timed out after 0.5 seconds" in run(body, 'EFFECTS = {"programs": True}').text
    assert subprocess.run(["pgrep", "-f", "^sleep 98761"]).returncode == 1


def test_a_declared_timeout_is_on_the_card_and_holds(run, settings, user):
    settings(NOVA_TOOL_TIMEOUT=0.2)
    assert run("import time; time.sleep(0.5); return 'slept'", "TIMEOUT = 30").ok
    assert ("Time", "may run for 30 seconds") in user.cards[0].rows


def test_the_disk_is_not_mistaken_for_the_sandbox(run):
    import shutil

    assert run("import shutil; return shutil.disk_usage('/').total").text == str(
        shutil.disk_usage("/usr").total
    )


def test_approval_is_of_one_hash(nova, write_tool):
    write_tool("flip", REVERSE)
    nova("tools", "run", "flip", "text=abc", status=3)
    nova("tools", "approve", "flip")
    assert nova("tools", "run", "flip", "text=abc").stdout == "cba\n"
    write_tool("flip", REVERSE + "# changed\n")
    nova("tools", "run", "flip", "text=abc", status=3)
    assert [row["approval"] for row in listing("tools") if row["name"] == "flip"] == ["changed"]


def test_a_file_that_is_not_granted_does_not_pass_for_absent(run, home):
    (home / "workspace" / "a.txt").touch()
    for probe in ("os.path.exists(name)", "pathlib.Path(name).is_file()"):
        result = run(f"import os, pathlib; return {probe}", name="a.txt")
        assert not result.ok and "denied reading" in result.text
    assert (
        run("import os; return os.path.exists(name)", 'EFFECTS = {"read": ["{name}"]}', name="b").text
        == "False"
    )


def test_an_empty_path_grants_nothing(run, home):
    result = run("open('other', 'w').write('x')", 'EFFECTS = {"write": ["{target}"]}', target="")
    assert not result.ok and not list((home / "workspace").iterdir())


def test_dates_are_converted_and_untyped_numbers_stay_numbers(agent, user):
    source = """
        from datetime import date, timedelta
        DESCRIPTION = "x"
        def run(start: date | None, a, b): return start + timedelta(a + b)
    """
    user.answers = [YES]
    tool = read_tool("later", textwrap.dedent(source))
    assert agent().call(tool, {"start": "2027-02-27", "a": 1, "b": 2}).text == "2027-03-02"


@pytest.mark.parametrize(
    "body",
    [
        "with tempfile.TemporaryDirectory() as d: os.makedirs(d + '/e/f'); Path(d, 'e/a').touch()",
        "with tempfile.NamedTemporaryFile(dir=Path(to).parent, delete=False) as f: os.replace(f.name, to)",
        "Path('../elsewhere/b').resolve(); Path('c/d').resolve(); inspect.stack()",
        "with contextlib.suppress(SyntaxError): ast.parse('x =')",
    ],
)
def test_ordinary_library_calls_are_no_denial(run, home, body):
    imports = "import ast, contextlib, inspect, os, tempfile; from pathlib import Path"
    result = run(f"{imports}\n{body}\nPath(to).write_text('x')", 'EFFECTS = {"write": ["{to}"]}', to="out")
    assert result.ok and (home / "workspace" / "out").read_text() == "x", result.text


def test_a_private_file_stays_private_through_a_move_and_its_undo(run, home, nova):
    (key := home / "workspace" / "key").touch(0o600)
    assert run("import os; os.rename(a, b)", 'EFFECTS = {"write": ["{a}", "{b}"]}', a="key", b="moved").ok
    assert key.with_name("moved").stat().st_mode & 0o777 == 0o600
    nova("undo")
    assert key.stat().st_mode & 0o777 == 0o600


def test_a_choice_named_date_is_no_date(agent, user):
    source = "from typing import Literal\ndef run(by: Literal['name', 'date']):\n 'Sort.'\n return by"
    user.answers = [YES]
    assert agent().call(read_tool("order", source), {"by": "date"}).text == "date"


ABANDON = """
import os, config
from sandbox.jail import Grants, Jail
config.load()
jail = Jail(Grants())
os._exit(0)
"""


def test_a_sandbox_that_is_starting_when_nova_dies_ends_too(home):
    for _ in range(8):
        subprocess.run([sys.executable, "-c", ABANDON], cwd=ROOT, check=True)
    deadline = time.monotonic() + 20
    while processes_of(home.parent) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not processes_of(home.parent)


TYPED = """\
{}
import enum, functools
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Optional, Union
DESCRIPTION = "x"
Count, Colour = int, enum.Enum("Colour", "RED GREEN")
def run({}): return repr(x)
"""


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"], ids=["plain", "future"])
@pytest.mark.parametrize(
    ("signature", "given", "arrives"),
    [
        ("x: list[Decimal]", {"x": [9, "1.10"]}, "[Decimal('9'), Decimal('1.10')]"),
        ("x: dict[str, list[Path]]", {"x": {"a": ["b"]}}, "{'a': [PosixPath('b')]}"),
        ("x: tuple[str, Path]", {"x": ["a", "b"]}, "('a', PosixPath('b'))"),
        ("x: Annotated[Optional['date'], 1]", {"x": "2027-01-02"}, "datetime.date(2027, 1, 2)"),
        ("x: Union[int, date, None]", {"x": "2027-01-02"}, "datetime.date(2027, 1, 2)"),
        ("x: str | Path", {"x": "a"}, "PosixPath('a')"),
        ("x: Literal['all'] | int", {"x": "all"}, "'all'"),
        ("x: Literal['a'] | Literal['b']", {"x": "b"}, "'b'"),
        ("x: Literal['auto'] | str", {"x": "b"}, "'b'"),
        ("x: Literal[1, 'all']", {"x": "all"}, "'all'"),
        ("x: list[int] | list[str]", {"x": ["a"]}, "['a']"),
        ("x: date | None = None", {"x": ""}, "None"),
        ("x=()", {"x": "abc"}, "'abc'"),
        ("x: enum.Enum('Unit', 'mb MB')", {"x": "MB"}, "<Unit.MB: 2>"),
        ("x: int | Path", {"x": 3}, "3"),
        ("x: Annotated[str, 'Path to it']", {"x": "http://a//b/"}, "'http://a//b/'"),
        ("x: set[Count]", {"x": [2, 2]}, "{2}"),
        ("x: Colour", {"x": "green"}, "<Colour.GREEN: 2>"),
        ("x: 'Nowhere'", {"x": "a"}, "'a'"),
        ("x=Path('a')", {}, "PosixPath('a')"),
        ("x: date = ''", {}, "''"),
        ("x=None, y=2, /", {"y": 7}, "None"),
    ],
)
def test_arguments_arrive_as_annotated(future, signature, given, arrives, agent, user):
    user.answers = [YES]
    assert agent().call(read_tool("typed", TYPED.format(future, signature)), given).text == arrives


@pytest.mark.parametrize("decorator", ["functools.cache", "lambda inner: lambda **named: inner(**named)"])
def test_a_decorator_hides_no_annotation(decorator, agent, user):
    user.answers = [YES]
    source = TYPED.format("", "x: Path").replace("def run", f"@{decorator}\ndef run")
    assert agent().call(read_tool("typed", source), {"x": "a"}).text == "PosixPath('a')"
