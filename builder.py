"""Forges a tool: write, check, repair."""

import ast
import keyword
import re
import sys
import textwrap
from dataclasses import replace

import config
from conversation.prompts import template
from core import files, home
from core.errors import NovaError
from core.events import Status
from core.secrets import redact
from core.text import shorten
from executor import Executor
from governor import reviewer, triggers
from governor.approvals import tool_path
from governor.packages import NoSuchPackage
from governor.tool import FAILED, UNCHECKED, Draft, Tool
from models.chain import Chain
from models.types import Message, ModelError, Reply, Request
from tool_registry import Registry, read_tool

EXAMPLE = template("forge", request="how many vowels are in 'banana'?", need="Counts the vowels in a text.")
VAGUE_NAMES = {"tool", "new_tool", "my_tool", "name", "tool_name", "run", "main", "module", "snake_case", ""}
CHECK_MAY_BE_WRONG = (
    "The mistake may be in check() and not in run(). If an expected value was a guess, "
    "assert something that you can be sure of."
)


class Flaw(NovaError):
    """Something wrong with the builder's answer that it can be asked to repair."""


class Builder:
    def __init__(self, registry: Registry, executor: Executor) -> None:
        self.registry, self.executor, self.gate = registry, executor, executor.gate
        self.emit = executor.emit
        self.models = Chain(config.BUILDER_MODEL, self.emit, "builder")

    def forge(self, request: str, need: str, name: str = "") -> Draft:
        """A checked draft of a new tool. `name` is what the chat model has already called it."""
        task = template("forge", request=shorten(request, 1500), need=shorten(need, 1500))
        return self._write(task, Draft(Tool(name, "", {}), request=shorten(request, 1500)), "forge")

    def improve(self, tool: Tool, wish: str = "") -> Draft:
        """A new version of a tool, for a wish or for its recorded failures. The old one stays live."""
        record = files.read_cache(home.state("failures", f"{tool.name}.json"))
        reasons = record.get("failures", []) if record.get("sha256") == tool.sha256 else []
        if not (reasons or wish):
            raise NovaError(
                f"{tool.name} has no recorded failures. Say what to change: improve {tool.name} WISH"
            )
        if tool.action or (tool.bundled and config.HOME == config.CODE):
            raise NovaError(
                f"{tool.name} is part of Nova, which does not change its own code. Ask for a new tool."
            )
        base = Draft(tool, request=wish or "repair of recorded failures", replaces=tool.sha256)
        task = template(
            "improve", source=tool.source, reasons="\n".join([*reasons, wish and f"The user wants: {wish}"])
        )
        return self._write(task, base, "improve", previous=tool, wished=bool(wish))

    def revise(self, draft: Draft, wish: str) -> Draft:
        """The user typed a change at the card."""
        task = template("improve", source=draft.tool.source, reasons=f"The user wants: {wish}")
        base = replace(draft, request=draft.request or wish)
        if not draft.forged:
            base.replaces = draft.tool.sha256
        previous = self.registry.tools.get(draft.tool.name) if base.replaces else None
        return self._write(task, base, "revise", previous, wished=True)

    def resume(self, draft: Draft) -> Draft:
        """Go on with a draft that waited for its packages."""
        self.executor.examine(draft)
        if draft.check == FAILED:
            return self.revise(draft, f"a repair, because check() failed. {draft.problem}")
        self._review(draft)
        return draft

    def _write(
        self, task: str, base: Draft, event: str, previous: Tool | None = None, wished: bool = False
    ) -> Draft:
        opening = [
            Message("user", EXAMPLE),
            Message("assistant", template("example")),
            Message("user", redact(task)),
        ]
        messages, system = opening, template("builder", timeout=f"{config.TOOL_TIMEOUT:g}")
        usable: Draft | None = None  # has a shortcoming that its card can state; repaired once, if at all
        problem, asked_again = "", False
        for attempt in range(1, config.FORGE_TRIES + 1):
            self.emit(Status(f"forging (try {attempt} of {config.FORGE_TRIES})"))
            try:
                reply = self.models.complete(Request(system, messages, think=True))
            except ModelError:
                if usable:
                    break
                raise
            try:
                usable, problem = self._draft(reply, base, previous), ""
            except (Flaw, NoSuchPackage) as flaw:
                usable, problem = None, str(flaw)
            if usable and not asked_again:
                problem, asked_again = self._shortcoming(usable, wished), True
            if not problem:
                break
            last_try = Message("assistant", extract_module(reply.message.text)[:20_000] or "(nothing)")
            last_try.text = f"```python\n{last_try.text}```"
            messages = [*opening, last_try, Message("user", template("repair", problem=problem))]
        reason = "" if event == "forge" else base.request
        if not usable:
            self.gate.log(event, base.tool.name or "-", reply.message.model, "failed", reason)
            last = problem.removesuffix(CHECK_MAY_BE_WRONG).strip()
            raise NovaError(
                f"I could not make a working tool in {attempt} tries. What went wrong last:\n{last}"
            )
        self._review(usable)
        self.gate.log(event, usable.tool.name, usable.maker, usable.check, reason)
        return usable

    def _review(self, draft: Draft) -> None:
        if config.REVIEWER and not draft.tool.effects.pure:
            draft.objections = reviewer.objections(draft, self.emit)

    def _draft(self, reply: Reply, base: Draft, previous: Tool | None) -> Draft:
        source = extract_module(reply.message.text)
        if reply.cut_off and reply.message.text.count("```") != 2:
            raise Flaw("The answer was cut off before the module ended. Write a shorter one, with no prose.")
        try:
            tool = read_tool("", source)
        except NovaError as error:
            raise Flaw(f"The module cannot be used. {error}") from None
        tool.name = base.tool.name if base.tool.source else self._name(tool, base.tool.name)
        _find_flaws(tool)
        draft = Draft(tool, reply.message.model, base.request, base.replaces)
        self.executor.examine(draft)
        if draft.check == FAILED:
            hint = CHECK_MAY_BE_WRONG if draft.problem.startswith("AssertionError") else ""
            raise Flaw(f"check() failed. {draft.problem}\n{hint}".strip())
        if previous and previous.has_check and self.executor.confined:
            verdict, why = self.executor.check(_with_old_check(tool, previous), draft.pins)
            draft.dropped = why.partition("\nat line")[0].removeprefix("AssertionError: ").split("\n") * (
                verdict == FAILED
            )
        return draft

    def _shortcoming(self, draft: Draft, wished: bool) -> str:
        if draft.check == UNCHECKED and self.executor.confined:
            return (
                f"The tool is unchecked: {draft.problem}. Add `def check()` that asserts what run() returns."
            )
        if draft.dropped and not wished:
            return "These assertions of the previous version no longer hold:\n" + "\n".join(draft.dropped)
        return ""

    def _name(self, tool: Tool, called: str) -> str:
        """A plain, telling name that no tool or file has yet."""
        words = [word for word in re.findall("[a-z]+", tool.description.lower()) if len(word) > 3]
        for text in (called, tool.name, "_".join(words[:3]), "unnamed"):
            spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text.removesuffix(".py"))
            name = "_".join(re.findall("[a-z0-9]+", spaced.lower())).lstrip("0123456789_")[:40]
            if name not in VAGUE_NAMES and not keyword.iskeyword(name):
                break
        candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, 10_000))
        taken = self.registry.tools.keys() | {"shell"}
        return next(each for each in candidates if each not in taken and not tool_path(each).exists())


def extract_module(reply: str) -> str:
    """The module in a reply that may be fenced, chatty, or both."""
    lines = reply.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode().split("\n")
    fences = [
        number for number, line in enumerate(lines) if re.fullmatch(r"\s*(```+|~~~+) ?[\w+.]*\s*", line)
    ][:12]
    starts = (
        n
        for n, line in enumerate(lines)
        if re.match(r"import \w|from \S+ import |[A-Z_]+ ?[=:] |def |\"\"\"", line)
    )
    if (first := next(starts, None)) is not None and (not fences or first < fences[0]):
        fences.insert(0, first - 1)
    # Shortest first; a longer span is for a module that has a fence inside a string.
    edges = [*fences, len(lines)]
    spans = [
        (edges[at], edges[at + width]) for width in range(1, len(edges)) for at in range(len(edges) - width)
    ]
    blocks = [textwrap.dedent("\n".join(lines[start + 1 : end])).strip("\n") + "\n" for start, end in spans]
    whole = [code for block in blocks if (code := _without_trailing_prose(block))]
    runnable = [code for code in whole if re.search(r"^(async )?def run\(", code, re.MULTILINE)]
    if not runnable:
        return next((block for block in blocks if "def run(" in block), blocks[0] if blocks else reply)
    # Of several, the most complete and then the last, which is the corrected one.
    module = max(reversed(runnable), key=lambda code: ("DESCRIPTION" in code) + ("def check(" in code))
    checks = [code for code in whole if "def check(" in code and "def check(" not in module]
    return "\n\n".join([module, *checks[:1]])


def _without_trailing_prose(block: str) -> str:
    """The block if it is Python, less any closing remarks; else nothing."""
    for _ in range(2):
        try:
            ast.parse(block) if len(block) < 200_000 else None
        except SyntaxError as error:
            lines = block.split("\n")
            rest = "\n".join(lines[(error.lineno or 1) - 1 :])
            if not re.match(r"[A-Z*][\w'*]*[ ,!:]", rest) or re.search(
                r"^def |^[A-Z]+ = ", rest, re.MULTILINE
            ):
                return ""
            block = "\n".join(lines[: (error.lineno or 1) - 1]).rstrip() + "\n"
        except (ValueError, RecursionError, MemoryError):
            return ""
        else:
            return block
    return ""


def _find_flaws(tool: Tool) -> None:
    """What a check cannot be relied on to find."""
    imported = set(re.findall(r"^\s*(?:import (\w+)|from (\w+)\S* import )", tool.source, re.MULTILINE))
    foreign = sorted({plain or source for plain, source in imported} - sys.stdlib_module_names)
    if foreign and not tool.requires:
        raise Flaw(
            f"{foreign[0]} is not in the standard library. Do without it, or list its package in REQUIRES."
        )
    for trigger in tool.triggers:
        if "{" in trigger and not re.search(r"\w\w", triggers.SLOT.sub("", trigger)):
            raise Flaw(
                f"The trigger {trigger!r} would match any message. Give it words of its own, or remove it."
            )


def _with_old_check(tool: Tool, previous: Tool) -> Tool:
    """The new code under the old check(), rewritten to list every assertion that fails."""

    class Collect(ast.NodeTransformer):
        def visit_Assert(self, node: ast.Assert) -> ast.stmt:
            text = ast.unparse(node)
            return ast.parse(f"try: {text}\nexcept Exception: _dropped.append({text!r})").body[0]

    def defined(node: ast.stmt) -> str:
        return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else getattr(node, "name", "")

    new_names = {defined(node) for node in ast.parse(tool.source).body} - {"", "check"}
    kinds = ast.Import | ast.ImportFrom | ast.Assign | ast.FunctionDef | ast.ClassDef
    old = [
        node
        for node in ast.parse(previous.source).body
        if isinstance(node, kinds) and defined(node) not in new_names
    ]
    kept = [ast.unparse(Collect().visit(node)) for node in old if getattr(node, "module", "") != "__future__"]
    ending = (
        "_dropped, _old = [], check\ndef check():\n    _old()\n    assert not _dropped, '\\n'.join(_dropped)"
    )
    return replace(tool, source="\n".join([tool.source, *kept, ending]))
