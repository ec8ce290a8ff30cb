"""Imports point one way, only the terminal prints, and what is generated is current."""

import ast
import re
import subprocess
import sys

import pytest
from driver import ROOT

import config
from core import files, shipped
from docs import generate

LAYERS = [
    ["terminal"],
    ["agent"],
    ["wiring"],
    ["builder"],
    ["executor", "tool_registry", "memory"],
    ["abilities"],
    ["governor"],
    ["conversation"],
    ["models", "sandbox"],
    ["config", "core"],
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def sources(name):
    return [*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/**/*.py")]


def nodes(path):
    """All but the `__main__` block."""
    body = [node for node in ast.parse(path.read_text()).body if "__name__ ==" not in ast.unparse(node)[:20]]
    return [node for statement in body for node in ast.walk(statement)]


def imports(path):
    plain = [alias.name for node in nodes(path) if isinstance(node, ast.Import) for alias in node.names]
    named = [node.module for node in nodes(path) if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in plain + named}


@pytest.mark.parametrize("name", DEPTH)
def test_imports_point_down_and_only_the_terminal_prints(name):
    assert sources(name)
    for path in sources(name):
        assert not [other for other in imports(path) if DEPTH.get(other, 99) < DEPTH[name]], path
        called = {ast.unparse(node.func) for node in nodes(path) if isinstance(node, ast.Call)}
        assert name == "terminal" or "inside" in path.parts or not called & {"print", "input"}, path


def test_code_for_the_sandbox_imports_nothing_of_novas():
    for path in [*sources("abilities/inside"), *map(ROOT.joinpath, shipped.hashes())]:
        assert not imports(path) & DEPTH.keys(), path
    for path in sources("sandbox/inside"):
        assert imports(path) & DEPTH.keys() <= {"sandbox"}, path
        assert not re.search(r"(from|import) sandbox(?!\.inside\.)", path.read_text()), path


@pytest.mark.parametrize(
    ("modules", "slow"),
    [
        ("terminal.cli, terminal.opening", {"prompt_toolkit", "agent", "dataclasses", "subprocess"}),
        ("terminal.repl", {"google.genai", "httpx2", "rich", "yaml", "sqlite3"}),
    ],
    ids=["prompt", "editor"],
)
def test_nothing_slow_is_imported_before_it_shows(modules, slow):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "config" in loaded and not slow & set(loaded)


def test_the_shipped_hashes_are_current():
    assert shipped.hashes() == {name: files.sha256((ROOT / name).read_bytes()) for name in shipped.hashes()}


def test_the_generated_pages_are_current():
    for page, make in generate.PAGES.items():
        assert (ROOT / "docs" / page).read_text() == make(), "Run: .venv/bin/python -m docs.generate"
    assert all(f"`NOVA_{name}`" in generate.settings() for name in config.DEFAULTS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", page.read_text())
    ):
        text = (page.parent / target if target else page).read_text()
        headings = [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("(?m)^#+ (.+)", text)
        ]
        assert not anchor or anchor in headings, (target, anchor)


def test_the_manuals_tool_works(nova, write_tool, home):
    write_tool("count_lines", re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/tools.md").read_text())[1])
    (home / "workspace" / "notes.txt").write_text("tea\nmore tea\nmilk\n")
    assert "check: passed" in nova("tools", "approve", "count_lines").stdout
    assert nova("tools", "run", "count_lines", "source=notes.txt", "word=tea").stdout == "2\n"
    assert nova("-p", "count the lines with milk in notes.txt").stdout == "1\n"
