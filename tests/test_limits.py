"""Each limit in docs/limits.md is met with a plain refusal, under caps on memory and processor time."""

import resource

import pytest
from fake_server import Scripted, events

MILLION = 1_000_000


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (400 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def sparse(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.truncate(4 * 2**30)


@pytest.mark.parametrize(
    ("name", "words", "refusal"),
    [
        ("memory.md", ["memory"], "limit of 33,554,432 bytes"),
        ("personality.md", ["-p", "hi"], "limit of 1,048,576 bytes"),
        (".env", ["tools"], "limit of 1,048,576 bytes"),
        ("mcp.json", ["mcp"], "limit of 1,048,576 bytes"),
        ("skills/big/SKILL.md", ["skills"], "limit of 1,048,576 bytes"),
        ("tools/big.py", ["tools"], "limit of 200,000 bytes"),
        ("workspace/big.txt", ["-p", "read @big.txt"], "limit of 1,000,000 bytes"),
    ],
)
def test_a_huge_file(name, words, refusal, nova, home, server):
    sparse(home / name)
    assert refusal in nova(*words, status=None, preexec_fn=capped).stderr


@pytest.mark.parametrize("words", [[], ["-p", "read this"]])
def test_a_huge_message(words, nova, server):
    assert (
        "over 1,000,000 bytes" in nova(*words, stdin="x" * 20 * MILLION, status=2, preexec_fn=capped).stderr
    )


@pytest.mark.parametrize("unit", ["x", "1+", "(", "@a ", "remember that ", " a", "我", "AIza"])
def test_the_longest_message_is_quick_to_turn_down(unit, nova, server):
    done = nova(stdin=unit * (999_000 // len(unit.encode())), status=1, preexec_fn=capped)
    assert "the model takes 16,000" in done.stderr and not server.requests


@pytest.mark.parametrize(
    ("name", "text", "refusal"),
    [
        ("tools/deep.py", "x = " + "[" * 90_000 + "]" * 90_000, "Skipped tools/deep.py"),
        ("tools/deep.py", "x = " + "-" * 190_000 + "1", "Skipped tools/deep.py"),
        ("tools/deep.py", "def run(a: " + "int|" * 40_000 + "int): 'x'", "Skipped tools/deep.py"),
        ("tools/vast.py", "TIMEOUT = 1" + "0" * 400 + "+1j\ndef run(): 'x'", "Skipped tools/vast.py"),
        ("skills/odd/SKILL.md", '---\ndescription: "\\U99999999"\n---\n', "Skipped skills/odd"),
        ("mcp.json", "[" * 900_000, "mcp.json is not JSON"),
        (
            "skills/deep/SKILL.md",
            "---\ndescription: x\nmetadata: " + "[" * 15_000 + "\n---\n",
            "Skipped skills/deep",
        ),
    ],
    ids=["brackets", "signs", "annotation", "number", "escape", "json", "yaml"],
)
def test_deep_nesting_and_other_extremes(name, text, refusal, nova, home):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(text)
    assert refusal in nova(stdin="/tools\n/skills\n", preexec_fn=capped).stderr


@pytest.mark.parametrize(
    "source",
    [
        'def run(a):\n    """x' + "\n" * 190_000 + 'y"""',
        f"def run({', '.join(f'a{n}' for n in range(9000))}):\n    'x" + r"\nx" * 40_000 + "'",
        "def run(a=0x" + "f" * 4000 + "): 'x'",
    ],
    ids=["blank lines", "parameters", "default"],
)
def test_an_odd_tool_within_the_limits_is_read_quickly(source, nova, write_tool):
    write_tool("odd", source)
    assert "odd" in nova("tools", preexec_fn=capped).stdout


def test_too_many_lines_of_memory(nova, home):
    (home / "memory.md").write_text("- a\n" * MILLION)
    assert "limit of 250,000 lines" in nova("memory", status=1, preexec_fn=capped).stderr


def test_output_from_a_tool(nova, write_tool):
    write_tool("loud", 'DESCRIPTION = "x"\ndef run():\n    for _ in range(10**5): print("x" * 10**4)')
    nova("tools", "approve", "loud")
    assert "[Cut at 200,000 of" in nova("tools", "run", "loud", preexec_fn=capped).stdout


@pytest.mark.parametrize("model", ["gemma-4-31b-it", "openai:m"])
@pytest.mark.parametrize(
    ("reply", "refusal"),
    [
        (Scripted(("x" * 9999 + " ") * 100), "a reply with no end"),
        (events(*[b"x" * 2**20] * 40), "a reply with no end"),
        (events(b"data: " + b"[" * MILLION + b"\n\n"), "could not be read"),
    ],
    ids=["text", "one line", "nesting"],
)
def test_output_from_a_model(model, reply, refusal, nova, server, settings):
    settings(NOVA_CHAT_MODEL=model)
    server.default = reply
    assert refusal in nova("-p", "hi", status=1, preexec_fn=capped).stderr
