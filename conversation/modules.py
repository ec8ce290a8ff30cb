"""Getting a Python module out of a builder's reply, and mending the slips that need no second request."""

import ast
import re
import sys
import textwrap

from core import syntax

_PROSE = re.compile(r"(?!(?:import|from|class|if|for|try|assert|return)\b)[\w*-][\w'*.]*[ ,!:](?! ?=)")
_CODE = re.compile(
    r"import \w|from \S+ import |\w+(: [\w.]+(\[.*\])?)? ?= |(async )?def |class \w+[:(]|@\w|\"\"\""
)
_HOMES = {"Path": "pathlib", "Counter": "collections", "defaultdict": "collections"} | dict.fromkeys(
    ("Any", "Dict", "List", "Literal", "Optional", "Tuple", "Union"), "typing"
)


def module_in(reply: str, kept: str = "") -> str:
    """The mended module. A reply with no run() of its own is an addition to `kept`."""
    source = extract_module(reply)
    return with_imports(f"{kept}\n\n{source}" if kept and "def run(" not in source else source)


def extract_module(reply: str) -> str:
    """The module in a reply that may be fenced, chatty, or both."""
    reply = reply.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()
    if reply.count("```") == 2:  # either fence may share its line
        reply = re.sub(r"(?m)(?<=[^\s`]) ?(```+\w*)$", r"\n\1", reply)
    lines = reply.split("\n")
    fences = [
        number for number, line in enumerate(lines) if re.fullmatch(r"\s*(```+|~~~+) ?[\w+.]*\s*", line)
    ][:12]
    starts = (number for number, line in enumerate(lines) if _CODE.match(line))
    if (first := next(starts, None)) is not None and (not fences or first < fences[0]):
        fences.insert(0, first - 1)
    # Shortest first; a longer span is for a module that has a fence inside a string.
    edges = [*fences, len(lines)]
    spans = [
        (edges[at], edges[at + width]) for width in range(1, len(edges)) for at in range(len(edges) - width)
    ]
    blocks = [_flush_left("\n".join(lines[start + 1 : end]).strip("\n")) + "\n" for start, end in spans]
    whole = [code for block in blocks if (code := _without_trailing_prose(block))]
    runnable = [code for code in whole if re.search(r"^(async )?def run\(", code, re.MULTILINE)]
    if not runnable:
        return next((block for block in blocks if "def run(" in block), blocks[0] if blocks else reply)
    # Of several, the most complete and then the last, which is the corrected one.
    module = max(reversed(runnable), key=lambda code: ("DESCRIPTION" in code) + ("def check(" in code))
    checks = [code for code in whole if "def check(" in code and "def check(" not in module]
    return "\n\n".join([module, *checks[:1]])


def _flush_left(block: str) -> str:
    """Only where it is indented, since dedent also empties the blank lines in strings."""
    return textwrap.dedent(block).strip("\n") if block[:1].isspace() else block


def _without_trailing_prose(block: str) -> str:
    """The block if it is Python, less any closing remarks; else nothing."""
    for _ in range(2):
        try:
            syntax.parse(block) if len(block) < 200_000 else None
        except syntax.NotPython as error:
            lines = block.split("\n")
            rest = "\n".join(lines[error.line - 1 :])
            if not (error.line and _PROSE.match(rest)) or re.search(r"^def |^[A-Z]+ = ", rest, re.MULTILINE):
                return ""
            block = "\n".join(lines[: error.line - 1]).rstrip() + "\n"
        else:
            return block
    return ""


def with_imports(source: str) -> str:
    """Add the imports from the standard library that a module uses and forgot."""
    if not (module := _parse(source)):
        return source
    live = [node for node in module.body if not _is_main_block(node)]
    nodes = [node for statement in live for node in ast.walk(statement)]
    bound = {
        *(node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)),
        *(node.arg for node in nodes if isinstance(node, ast.arg)),
        *((node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)),
        *(node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)),
    }
    used = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    dotted = {getattr(node.value, "id", "") for node in nodes if isinstance(node, ast.Attribute)}
    imports = [f"import {name}" for name in sorted(used & dotted & sys.stdlib_module_names)]
    imports += [f"from {_HOMES[name]} import {name}" for name in sorted(used & _HOMES.keys())]
    if not imports or "*" in bound:
        return source
    opening = module.body[: bool(ast.get_docstring(module))]
    opening += [node for node in module.body if getattr(node, "module", "") == "__future__"]
    lines, at = source.split("\n"), (opening[-1].end_lineno or 0) if opening else 0
    return "\n".join([*lines[:at], *imports, "", *lines[at:]])


def without_check(source: str) -> str:
    """The module less its check(), and less any block that runs it as a script."""
    lines = source.split("\n")
    for node in reversed(module.body if (module := _parse(source)) else []):
        if getattr(node, "name", "") == "check" or _is_main_block(node):
            del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).rstrip() + "\n"


def _is_main_block(node: ast.stmt) -> bool:
    match node:
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return True
    return False


def _parse(source: str) -> ast.Module | None:
    try:
        return syntax.parse(source)
    except syntax.NotPython:
        return None
