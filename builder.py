"""Forges a tool: write, check, repair."""

import ast
import keyword
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

import config
from conversation.modules import module_in, without_check
from conversation.prompts import template
from core import files, home, syntax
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

EXAMPLES = (
    ("which is the longest line of poem.txt?", "Finds the longest line of a file."),
    ("percent-encode 'tea & 2 buns?'", "Percent-encodes a text."),
)
"""The request and the need that each module in example.md answers."""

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
        opening = [*_examples(), Message("user", redact(task))]
        messages, system = opening, template("builder", timeout=f"{config.TOOL_TIMEOUT:g}")
        usable: Draft | None = None  # has a shortcoming that its card can state; repaired once, if at all
        kept = ""  # a module for which only a new check was asked
        problem, asked_again = "", False
        for attempt in range(1, config.FORGE_TRIES + 1):
            self.emit(Status(f"forging (try {attempt} of {config.FORGE_TRIES})"))
            try:
                reply = self.models.complete(Request(system, messages, think=True))
            except ModelError:
                if usable:
                    break
                raise
            source, earlier = module_in(reply.message.text, kept), problem
            try:
                usable, problem = self._draft(reply, source, base, previous), ""
            except (Flaw, NoSuchPackage) as flaw:
                usable, problem = None, str(flaw)
            except RecursionError:
                usable, problem = None, syntax.TOO_DEEP
            if usable and not asked_again:
                problem, asked_again = self._shortcoming(usable, wished), True
            if not problem:
                break
            # A small model copies a guess for as long as it can see it, or the request that prompted it.
            if not (previous or kept) and _is_guess(problem, earlier, base.request):
                kept = without_check(source)
                messages = [*_examples(), Message("user", template("recheck", source=kept))]
            else:
                kept, last_try = "", f"```python\n{source[:20_000] or '(nothing)'}```"
                repair = template("repair", problem=problem)
                messages = [*opening, Message("assistant", last_try), Message("user", repair)]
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

    def _draft(self, reply: Reply, source: str, base: Draft, previous: Tool | None) -> Draft:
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
            if verdict == FAILED:
                draft.dropped = why.partition("\nat line")[0].removeprefix("AssertionError: ").split("\n")
        return draft

    def _shortcoming(self, draft: Draft, wished: bool) -> str:
        if draft.check == UNCHECKED and self.executor.confined:
            return (
                f"The tool is unchecked: {draft.problem}. Add `def check()` that asserts what run() returns."
            )
        if name := _undeclared_path(draft.tool):
            return (
                f"run() will be denied the path given as {name}. "
                f'Declare it in EFFECTS, as "read": ["{{{name}}}"] or "write": ["{{{name}}}"].'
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


def _examples() -> Iterator[Message]:
    """A small model follows an earlier exchange more closely than any instruction."""
    for (request, need), module in zip(EXAMPLES, template("example").split("\n---\n"), strict=True):
        yield Message("user", template("forge", request=request, need=need))
        yield Message("assistant", module.strip())


def _is_guess(problem: str, earlier: str, request: str) -> bool:
    """Whether a failed assertion has outlived a repair, or claims to know the answer that the user asked for."""
    if not problem.endswith(CHECK_MAY_BE_WRONG):
        return False
    calls = " ".join(re.findall(r"^run\((.*)\) actually returned", problem, re.MULTILINE))
    inputs = (text or number for text, number in re.findall(r"'([^']*)'|(\d+)", calls))
    return problem == earlier or any(len(each) > 3 and each in request for each in inputs)


def _find_flaws(tool: Tool) -> None:
    """What a check cannot be relied on to find."""
    nodes = list(ast.walk(syntax.parse(tool.source)))
    imported = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    foreign = sorted({name.partition(".")[0] for name in imported} - sys.stdlib_module_names)
    if foreign and not tool.requires:
        raise Flaw(
            f"{foreign[0]} is not in the standard library. Do without it, or list its package in REQUIRES."
        )
    for trigger in tool.triggers:
        if "{" in trigger and not re.search(r"\w\w", triggers.SLOT.sub("", trigger)):
            raise Flaw(
                f"The trigger {trigger!r} would match any message. Give it words of its own, or remove it."
            )


def _undeclared_path(tool: Tool) -> str:
    """A parameter that is opened with no effect to allow it. A check passes, since it has its own folder."""
    if tool.effects.read or tool.effects.write:
        return ""
    use = r"\b(?:open|ZipFile|sqlite3\.connect)\({0}[,)]|\b{0}\)?\.(?:open\(|(?:read|write)_(?:text|bytes))"
    return next(
        (name for name in tool.parameters["properties"] if re.search(use.format(name), tool.source)), ""
    )


def _with_old_check(tool: Tool, previous: Tool) -> Tool:
    """The new code under the old check(), rewritten to list every assertion that fails."""

    class Collect(ast.NodeTransformer):
        def visit_Assert(self, node: ast.Assert) -> ast.stmt:
            text = ast.unparse(node)
            return syntax.parse(f"try: {text}\nexcept Exception: _dropped.append({text!r})").body[0]

    def defined(node: ast.stmt) -> str:
        return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else getattr(node, "name", "")

    new_names = {defined(node) for node in syntax.parse(tool.source).body} - {"", "check"}
    kinds = ast.Import | ast.ImportFrom | ast.Assign | ast.FunctionDef | ast.ClassDef
    old = [
        node
        for node in syntax.parse(previous.source).body
        if isinstance(node, kinds) and defined(node) not in new_names
    ]
    kept = [ast.unparse(Collect().visit(node)) for node in old if getattr(node, "module", "") != "__future__"]
    ending = (
        "_dropped, _old = [], check\ndef check():\n    _old()\n    assert not _dropped, '\\n'.join(_dropped)"
    )
    return replace(tool, source="\n".join([tool.source, *kept, ending]))
