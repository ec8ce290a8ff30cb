"""Reads tool files without running them, matches triggers, and picks the tools to offer."""

import ast
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import config
from conversation.transcript import Conversation
from core import files, home, secrets, shipped, syntax
from core.errors import NovaError, explain
from core.events import Event, Notice
from core.search import Index, overlap, stems
from governor import effects, schema, triggers
from governor.tool import MENU, Tool

MAX_SOURCE_BYTES = 200_000
MAX_TIMEOUT = 3600
MAX_DESCRIPTION = 400
SMALL_MODEL = 10_000  # input tokens
NOT_FOR_SMALL_MODELS = ("remember", "forget", "recall", MENU)  # unless the message calls for them
RECENT = 20  # messages for which a tool that was called stays on offer
CONSTANTS = ("NAME", "DESCRIPTION", "TRIGGERS", "REQUIRES", "EFFECTS", "TIMEOUT")
REQUIREMENT = r"[A-Za-z0-9][\w.-]*(\[[\w,.-]+\])?( ?(===?|[<>~!]=|[<>]) ?[\w.*+!]+,?)*"
ARCHIVE = r"\.(whl|zip|t?gz|tar|bz2|tbz|t?xz|t?lz|lzma)$"  # pip would open such a name as a file


def read_tool(name: str, source: str) -> Tool:
    """Understand a tool from its syntax alone. With no `name`, its NAME is taken."""
    if len(source) > MAX_SOURCE_BYTES:
        raise NovaError(f"It is larger than the limit of {MAX_SOURCE_BYTES:,} bytes.")
    try:
        return _read_module(name, source, syntax.parse(source))
    except (ValueError, OverflowError, RecursionError, MemoryError):  # what parses may still be too much
        raise NovaError(syntax.TOO_DEEP) from None


def _read_module(name: str, source: str, module: ast.Module) -> Tool:
    functions = {node.name: node for node in module.body if isinstance(node, schema.Function)}
    if not (run := functions.get("run")):
        raise NovaError("It has no top-level function named run.")
    constants = _constants(module)
    description = constants.get("DESCRIPTION") or ast.get_docstring(run) or ast.get_docstring(module)
    if not isinstance(description, str):
        raise NovaError('It has no DESCRIPTION = "what the tool does".')
    timeout = constants.get("TIMEOUT", 0)
    if not isinstance(timeout, int | float) or not 0 <= timeout <= MAX_TIMEOUT:
        raise NovaError(f"TIMEOUT must be a number of seconds up to {MAX_TIMEOUT}.")
    parameters = schema.from_signature(run)
    return Tool(
        name=name or str(constants.get("NAME", "")),
        description=" ".join(description.split())[:MAX_DESCRIPTION],
        parameters=parameters,
        triggers=effects.strings(constants.get("TRIGGERS"), "TRIGGERS")[:50],
        source=source,
        effects=effects.parse(constants.get("EFFECTS"), parameters["properties"]),
        requires=_requirements(constants.get("REQUIRES")),
        timeout=timeout,
        has_check="check" in functions,
    )


def _requirements(declared: object) -> list[str]:
    requires = effects.strings(declared, "REQUIRES")
    for each in requires:
        if len(each) > 80 or not re.fullmatch(REQUIREMENT, each) or re.search(ARCHIVE, each):
            raise NovaError(f'{each[:80]!r} in REQUIRES must be a package name, as in "pypdf" or "pypdf>=5".')
    return requires


def _constants(module: ast.Module) -> dict[str, object]:
    """Top-level literals, which may use the strings defined before them."""
    found: dict[str, object] = {}

    class Inline(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            value = found.get(node.id)
            return ast.Constant(value) if isinstance(value, str) and len(value) < 1000 else node

    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            literal = isinstance(node.value, ast.Constant)
            if not (isinstance(target, ast.Name) and (literal or target.id in CONSTANTS)):
                continue
            try:
                found[target.id] = ast.literal_eval(Inline().visit(node.value))
            except (ValueError, TypeError):
                if target.id not in ("NAME", "DESCRIPTION"):
                    raise NovaError(
                        f"{target.id} must be written out: Nova reads it without running it."
                    ) from None
                texts = [part.value for part in ast.walk(node.value) if isinstance(part, ast.Constant)]
                found[target.id] = " ".join(text for text in texts if isinstance(text, str))
    return found


class Registry:
    """The bundled tools, the home's, those of MCP servers and Nova's own actions, by name."""

    def __init__(self, emit: Callable[[Event], None], served: Callable[[], list[Tool]] = list) -> None:
        self.emit = emit
        self._ask_served, self._served = served, list[Tool]()  # the tools of MCP servers
        self.tools: dict[str, Tool] = {}
        self.actions: dict[str, Tool] = {}
        self._stamps: dict[str, str] | None = None
        self._read: dict[str, Tool | None] = {}  # by file name and stamp; None for a broken file
        self._searched: list[Tool] = []
        self._texts: list[str] = []
        self._index = Index(home.state("cache", "tools.db"))

    def add(self, *actions: Tool) -> None:
        self.actions |= {action.name: action for action in actions}
        self._stamps = None

    def get(self, name: str) -> Tool:
        self.refresh()
        if name not in self.tools:
            raise NovaError(f"There is no tool named {name!r}. `tools` lists them.")
        return self.tools[name]

    def meant_by(self, name: str) -> Tool | None:
        """Models slip on letter case, and put a namespace before the name."""
        plain = name.rpartition(".")[2].lower()
        return self.tools.get(name) or next((t for t in self.tools.values() if t.name.lower() == plain), None)

    def refresh(self) -> None:
        """Notice new, changed and removed files. An unchanged one costs a stat."""
        stamps = {path: files.stamp(path) for path in _tool_files()}
        served = self._ask_served()
        if stamps == self._stamps and served == self._served:
            return
        cache = home.state("cache", "tools.json")
        reader = files.stamp(__file__) + files.stamp(shipped.LIST)
        if not self._read and (stored := files.read_cache(cache)).get("reader") == reader:
            self._read = {key: Tool.restore(tool) for key, tool in stored["tools"].items()}
        keys = {f"{os.path.basename(path)} {stamp}": path for path, stamp in stamps.items()}
        known = self._read
        self._read = {
            key: known[key] if key in known else self._load(Path(path)) for key, path in keys.items()
        }
        tools = {key: tool for key, tool in self._read.items() if tool}
        if tools.keys() - known.keys() or known.keys() - keys.keys():
            files.write_cache(cache, {"reader": reader, "tools": {k: t.stored() for k, t in tools.items()}})
        self.tools = {tool.name: tool for tool in (*served, *tools.values())} | self.actions
        for name in (name for tool in tools.values() for name in tool.effects.secrets):
            secrets.watch(name)
        if not config.SHELL_TOOL:
            self.tools.pop("shell", None)
        self._stamps, self._served, self._searched, self._texts = stamps, served, [], []

    def _load(self, path: Path) -> Tool | None:
        try:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,63}", path.stem) or path.stem in self.actions:
                raise NovaError(
                    "Its name is Nova's own, or is not a letter and then letters, digits or _. Rename it."
                )
            tool = read_tool(path.stem, files.read_text(path, MAX_SOURCE_BYTES))
        except (NovaError, OSError) as error:
            self.emit(Notice(f"Skipped tools/{path.name}: {explain(error)}", warning=True))
            return None
        tool.bundled = shipped.hashes().get(f"tools/{path.name}") == tool.sha256
        return tool if tool.bundled or path.parent == config.HOME / "tools" else None

    def triggered(self, message: str) -> Iterator[tuple[Tool, dict[str, str]]]:
        """The harmless tools with a slotted trigger that matches the whole message, most specific first."""
        matches = [
            (sum(map(len, slots.values())), tool.name, slots)
            for tool in self.tools.values()
            for trigger in tool.triggers
            if "{" in trigger and not tool.effects.acts and (slots := triggers.fill(trigger, message))
        ]
        for _, name, slots in sorted(matches, key=lambda match: match[:2]):
            parameters = self.tools[name].parameters
            arguments = (
                {"argument": message}
                if parameters["required"] == ["argument"] and "argument" not in slots
                else slots
            )
            if schema.accepts(parameters, arguments):
                yield replace(self.tools[name], triggered=True), arguments

    def offer(
        self, message: str, conversation: Conversation, wanted: Sequence[str], input_limit: int
    ) -> list[Tool]:
        """The tools for a message, most deserving first."""
        few = input_limit < SMALL_MODEL  # a small model picks badly from a long list
        limit = min(3, config.TOOLS_OFFERED) if few else config.TOOLS_OFFERED
        lowered = " ".join(message[:20_000].casefold().split())
        relevant = [tool for tool in self.search(message, limit) if not tool.built_in or fits(tool, message)]
        rank = {tool.name: position for position, tool in enumerate(relevant)}
        named = [
            tool for tool in self.tools.values() if any(triggers.mentioned(t, lowered) for t in tool.triggers)
        ]
        named.sort(key=lambda tool: rank.get(tool.name, limit))
        calls = (call for said in reversed(conversation.messages[-RECENT:]) for call in said.calls)
        called = (str(call.arguments.get("name")) if call.name == MENU else call.name for call in calls)
        in_use = [self.tools[name] for name in dict.fromkeys([*wanted, *called]) if name in self.tools][:4]
        standing = [
            t for t in self.actions.values() if t.when and not (few and t.name in NOT_FOR_SMALL_MODELS)
        ]
        ordered = (*in_use[:2], *named[:2], *relevant[:2], *standing, *in_use, *relevant, *named[:limit])
        chosen = {tool.name: tool for tool in ordered if _usable(tool)}
        # Words miss a lot ("what's in notes.txt?"), so spare places go to the general tools.
        spare = 0 if few else max(0, limit - sum(not tool.built_in for tool in chosen.values()))
        others = (t for t in self.tools.values() if not t.built_in and t.name not in chosen and _usable(t))
        return [*chosen.values(), *islice(others, spare)]

    def fitting(self, need: str, offered: Sequence[Tool]) -> Tool | None:
        """A tool that the model was not shown, and that does what it says it needs."""
        found = (tool for tool in self.search(need, 3) if tool not in offered and _usable(tool))
        return next((tool for tool in found if fits(tool, need)), None)

    def may_forge(self, name: str) -> bool:
        """Not in place of a tool that is switched off, or whose file is broken."""
        return not any(key.startswith(f"{name}.py ") for key in self._read)

    def search(self, text: str, limit: int) -> list[Tool]:
        if not self._texts:
            self._searched = list(self.tools.values())
            self._texts = list(map(_searchable, self._searched))
        return [self._searched[position] for position, _ in self._index.search(self._texts, text, limit)]


def fits(tool: Tool, need: str) -> bool:
    """Whether a description of what is needed is, near enough, a description of this tool."""
    wanted = stems(need[:5000])
    return overlap(stems(tool.name), wanted) == 1 or overlap(stems(tool.description), wanted) >= 0.5


def _usable(tool: Tool) -> bool:
    """A bundled tool that needs a key stays out of sight until the key is there."""
    if tool.when:
        return tool.when()
    return not tool.bundled or all(map(config.env, tool.effects.secrets))


def _searchable(tool: Tool) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tool.name)
    parameters = (
        f"{key} {each.get('description', '')}" for key, each in tool.parameters["properties"].items()
    )
    return " ".join([name, name, tool.description, *tool.triggers, *parameters])


def _tool_files() -> Iterator[str]:
    """Bundled files first, so that a namesake in the home wins."""
    yield from (f"{config.CODE}/{name}" for name in shipped.hashes())
    folder = config.HOME / "tools"
    with suppress(FileNotFoundError):
        yield from (
            f"{folder}/{n}" for n in sorted(os.listdir(folder)) if n.endswith(".py") and n[0] not in "_."
        )
