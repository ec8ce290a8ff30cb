import random

import pytest
from driver import REVERSE

from core.errors import NovaError
from governor import schema, triggers
from tool_registry import Registry, read_tool


def test_files_are_read_without_being_run(user, write_tool, tmp_path):
    write_tool("sly", f"open({str(tmp_path / 'ran')!r}, 'w')\n{REVERSE}")
    assert Registry(user.emit).get("sly").description == "Reverse a text."
    assert not (tmp_path / "ran").exists()


def test_new_changed_and_removed_files_are_noticed(user, write_tool):
    registry = Registry(user.emit)
    path = write_tool("flip", REVERSE)
    write_tool("_helper", REVERSE)
    assert registry.get("flip").has_check and "_helper" not in registry.tools
    write_tool("flip", REVERSE.replace("Reverse a", "Flip a"))
    assert registry.get("flip").description == Registry(user.emit).get("flip").description == "Flip a text."
    path.unlink()
    with pytest.raises(NovaError, match="no tool named"):
        registry.get("flip")


def test_a_broken_file_costs_one_warning(user, write_tool):
    registry = Registry(user.emit)
    write_tool("bad", "def run(:")
    for name in "abc":
        write_tool(name, REVERSE)
        registry.get(name)
    assert len(user.notices) == 1 and "tools/bad.py: SyntaxError at line 1" in user.notices[0]


def test_a_file_with_a_bom_and_crlf_reads_like_a_clean_one(user, home):
    (home / "tools" / "flip.py").write_bytes(REVERSE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Registry(user.emit).get("flip").source == REVERSE


def test_a_namesake_in_the_home_wins_and_is_not_trusted(user, write_tool):
    assert Registry(user.emit).get("calculator").bundled
    write_tool("calculator", REVERSE)
    assert not Registry(user.emit).get("calculator").bundled


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('EFFECTS = {"net": ["x"]}', "no keys but"),
        ('EFFECTS = {"read": ["{other}"]}', "no such parameter"),
        ('EFFECTS = {"read": ["{text}/../x"]}', "plain path"),
        ('EFFECTS = {"network": ["*.example.com"]}', "wildcards"),
        ('EFFECTS = {"secrets": ["GEMINI_API_KEY"]}', "Nova's own"),
        ("EFFECTS = make()", "written out"),
        ('REQUIRES = ["--index-url=http://x"]', "package name"),
        ('REQUIRES = ["x @ http://x/x.whl"]', "package name"),
        ('REQUIRES = ["x.tar.gz"]', "package name"),
        ("TIMEOUT = 1e9", "TIMEOUT"),
        ("X = " + "[" * 5000, "nested"),
        ("X = " + "-" * 100_000 + "1", "nested"),
        ("#" * 200_001, "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_declaration_is_named(line, complaint):
    with pytest.raises(NovaError, match=complaint):
        read_tool("t", f"{REVERSE}\n{line}\n")


SIGNATURE = '''
DESCRIPTION = "x"
def run(a: int, b: "list[float]", c: Literal["x", "y"] = "x", d: Path | None = None, *, e=False,
        f: Optional[dict] = None):
    """Do it.

    Args:
        a (int): how many
    """
'''


def test_the_schema_comes_from_the_signature_and_docstring():
    tool = read_tool("t", SIGNATURE)
    assert tool.parameters["required"] == ["a", "b"]
    assert tool.parameters["properties"] == {
        "a": {"type": "integer", "description": "how many"},
        "b": {"type": "array", "items": {"type": "number"}},
        "c": {"type": "string", "enum": ["x", "y"], "default": "x"},
        "d": {"type": "string"},
        "e": {"type": "boolean", "default": False},
        "f": {"type": "object"},
    }
    given = {"a": "007", "b": "[1, 2.5]", "d": None, "e": "yes"}
    assert schema.validate(tool.parameters, given) == {"a": 7, "b": [1, 2.5], "c": "x", "e": True}


@pytest.mark.parametrize(
    "wrong",
    [{"a": 1.5}, {"a": True}, {"b": ["x"]}, {"c": "z"}, {"e": "maybe"}, {"z": 1}, {"a": "NaN"}, {"a": 1e23}],
)
def test_arguments_that_do_not_fit_are_refused(wrong):
    with pytest.raises(NovaError, match="Bad arguments"):
        schema.validate(read_tool("t", SIGNATURE).parameters, {"a": 1, "b": []} | wrong)


@pytest.mark.parametrize(
    ("trigger", "message", "slots"),
    [
        ("reverse the string {text}", "Reverse  the string Hello, World!", {"text": "Hello, World!"}),
        ("reverse the string {text}", 'reverse the string "a b"', {"text": "a b"}),
        ("reverse the string {text}", "do not reverse the string abc", {}),
        ("reverse the string {text}", "reverse the strings", {}),
        ("swap {a} with {b}", "swap 'tea with milk' with 'it'", {"a": "tea with milk", "b": "it"}),
        ("convert {n} to {unit}", "convert 5 to miles", {"n": "5", "unit": "miles"}),
        ("is {n} prime?", "is 7 prime", {"n": "7"}),
        ("is {n} prime", "is 7 prime or not?", {}),
        ("{sum:numeric}", "hello someone", {}),
        ("{sum:numeric}", "ten times six", {"sum": "ten times six"}),
    ],
)
def test_slots(trigger, message, slots):
    assert triggers.fill(trigger, message) == slots


def test_plain_triggers_match_whole_words():
    assert triggers.mentioned("Add", "please add it") and not triggers.mentioned("add", "my address")


def test_mangled_files_and_triggers_raise_only_clear_errors():
    generator = random.Random(2)
    source = (
        SIGNATURE
        + 'EFFECTS = {"read": ["{d}"], "network": ["h:1"]}\nTRIGGERS = ["a {a} b {b}"]\nTIMEOUT = 5\n'
    )
    pieces = [*"[]{}()\"',:=|*\n 0", "None", "Literal[", "1e999", "{1}", "...", "b''", "\0", "-"]
    read = 0
    for _ in range(4000):
        at = generator.randrange(len(source))
        try:
            tool = read_tool(
                "t", source[:at] + generator.choice(pieces) + source[at + generator.randrange(4) :]
            )
        except NovaError:
            continue
        read += 1
        for trigger in tool.triggers:
            message = "".join(generator.choices("ab {}1?", k=8))
            assert all(value in message for value in triggers.fill(trigger, message).values())
    assert read > 500
