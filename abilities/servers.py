"""MCP servers: approving one, starting it on first use, and offering its tools."""

import json
import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import config
from abilities import launch, mcp_file
from abilities.mcp_file import Entry
from core import files
from core.errors import NovaError, explain
from core.events import Notice, Status
from core.files import Json
from core.secrets import redact
from core.text import diff, shorten
from governor import cards, consent, effects, packages, risk, schema
from governor.gate import Gate
from governor.tool import Draft, Tool, action
from sandbox.grants import Grants
from sandbox.jail import Stopped

if TYPE_CHECKING:
    from sandbox.service import Service

CLIENT = Tool(
    "mcp", "The official MCP client, with which Nova talks to servers.", {}, requires=["mcp>=2.4,<3"]
)
BRIDGE = Path(__file__).with_name("inside") / "bridge.py"


class Servers:
    """Only what was approved reaches the model: the tools on offer come from the record, not from a server."""

    def __init__(self, gate: Gate, require_sandbox: Callable[[str], None]) -> None:
        self.gate, self.emit, self._require_sandbox = gate, gate.frontend.emit, require_sandbox
        self._running: dict[str, tuple[str, Service]] = {}
        self._stamp = ""
        self._tools: list[Tool] = []
        self._unconnected: list[str] = []

    def tools(self) -> list[Tool]:
        stamp = files.stamp(mcp_file.path())
        if (stamp := stamp and stamp + files.stamp(self.gate.approvals.path)) != self._stamp:
            self._stamp, self._tools, self._unconnected = stamp, [], []
            try:
                for name in mcp_file.servers():
                    listed = self.record(name).get("tools")
                    self._unconnected += [name] * (listed is None)
                    for each in (listed or {}).items():
                        self._tools.append(self._tool(name, *each))
            except (NovaError, OSError) as error:
                self.emit(Notice(explain(error), warning=True, once=True))
            for name in [name for name in self._running if not any(t.server == name for t in self._tools)]:
                self._stop(name)
        return self._tools

    def for_prompt(self) -> str:
        names = shorten(", ".join(self._unconnected), 200)
        return names and f"MCP servers that add_mcp_server(name) would connect: {names}."

    def record(self, name: str) -> Json:
        return dict(self.gate.approvals.section("mcp").get(name, {}))

    def add(self, name: str, command: str = "", url: str = "", **grants: list[str]) -> str:
        """With neither a command nor a URL, it connects the server of that name in mcp.json."""
        if command or url:
            try:
                program, *arguments = shlex.split(command) or [""]
            except ValueError:
                raise NovaError("A quote in the command is not closed.") from None
            given = {
                k: v for k, v in {"command": program, "args": arguments, "url": url, **grants}.items() if v
            }
            self._approve(
                mcp_file.entry(name, given), None if given == mcp_file.servers().get(name) else given
            )
        self._connect(name)
        names = [tool.name for tool in self.tools() if tool.server == name]
        return f"Connected {name}. Its tools: {shorten(', '.join(names), 2000) or 'none'}."

    def remove(self, name: str) -> str:
        with mcp_file.changing() as servers:
            if servers.pop(name, None) is None:
                raise NovaError(f"mcp.json has no server {name!r}. `mcp` lists them.")
        self.revoke(name)
        return f"Removed {name}."

    def revoke(self, name: str) -> str:
        with self.gate.approvals.changing("mcp") as section:
            section.pop(name, None)
        self._stop(name)
        self.gate.log("decision", f"mcp:{name}", "user", "revoked")
        return f"Revoked the MCP server {name}, with all its tools. `mcp connect {name}` asks again."

    def close(self) -> None:
        for name in list(self._running):
            self._stop(name)

    def actions(self) -> list[Tool]:
        tool = action(
            self.add,
            "add_mcp_server",
            "Connect an MCP server, whose tools you can then call.",
            *("mcp", "mcp.json"),
            name="string",
            command="string? that starts it",
            url="string? of its streamable HTTP endpoint",
            read="array? paths that it needs",
            write="array? folders",
            network="array? hosts",
        )
        return [tool]

    def _tool(self, server: str, name: str, listed: Json) -> Tool:
        local = re.sub(r"[^A-Za-z0-9_]", "_", f"{server}_{name}").lstrip("0123456789")[:64]
        if any(tool.name == local for tool in self._tools):  # as "get-note" and "get_note" would be
            local = f"{local[:57]}_{files.sha256(f'{server} {name}')[:6]}"
        run = partial(self._call, server, name, local)
        description = shorten(listed["description"], 400) or name
        source = json.dumps(listed, indent=1, ensure_ascii=False)
        return Tool(
            local, description, schema.adopt(listed["schema"]), [server], source, action=run, server=server
        )

    def _call(self, server: str, name: str, local: str, /, **arguments: Any) -> str:
        self._connect(server, local, arguments)
        self.emit(Status(f"running {local}"))
        answer = {}
        try:
            answer = self._ask(server, tool=name, arguments=arguments)
        finally:
            self.gate.log("run", local, "nova", "ok" if answer.get("ok") else "failed")
        if not answer.get("ok"):
            raise NovaError(redact(str(answer.get("text"))))
        return redact(str(answer.get("text")))

    def _approve(self, entry: Entry, new: Json | None = None) -> None:
        self._require_sandbox("MCP")
        if self.record(entry.name).get("digest") == entry.digest and not new:
            return
        start = launch.plan(entry.command, entry.cwd)
        touches = _effects(entry, start)
        _grants(touches._replace(read=touches.read + start.program))  # refuses what no yes could allow
        rows = [("URL" if entry.url else "Command", entry.target)]
        rows += [("Effects", line) for line in touches.in_words()]
        rows += [("Its code", str(consent.real_path(path))) for path in start.program]
        rows += [("Sets", f"{key}={redact(value)}") for key, value in (entry.env | entry.headers).items()]
        if new and entry.name in mcp_file.servers():
            rows.append(("Warning", "it replaces the server of this name"))
        title, level = f"MCP server: {entry.name}", risk.rate(touches)
        self.gate.ask(
            cards.plain("mcp", entry.name, title, "Connect it?", rows, level=level, covers=entry.digest)
        )
        if new:
            with mcp_file.changing() as servers:
                servers[entry.name] = new
        with self.gate.approvals.changing("mcp") as section:
            section[entry.name] = {"digest": entry.digest}

    def _connect(self, name: str, tool: str = "", arguments: Json | None = None) -> None:
        """Get whatever consent is missing, start the server if need be, and see that its tools are unchanged."""
        if name not in (servers := mcp_file.servers()):
            raise NovaError(f"mcp.json has no server {name!r}. Give a command or a URL for it.")
        self._approve(entry := mcp_file.entry(name, servers[name]))
        start = launch.plan(entry.command, entry.cwd)
        subject = Tool(
            tool or f"mcp:{name}", f"MCP server: {entry.target}", {}, effects=_effects(entry, start)
        )
        grants = self.gate.admit(subject, arguments or {}, None, True).grants
        digest, service = self._running.get(name, ("", None))
        if not (service and service.jail.alive and digest == entry.digest):
            self._stop(name)
            self._running[name] = entry.digest, self._start(entry, start, grants)
        self.gate.conversation.mark_foreign()
        listed, agreed = self._ask(name, tool=""), self.record(name).get("tools")
        if agreed is not None and listed != agreed:
            before, after = (
                json.dumps(x, indent=1, sort_keys=True, ensure_ascii=False) for x in (agreed, listed)
            )
            rows = [("Purpose", "the server describes its tools anew, and the model obeys descriptions")]
            title, changes = f"Changed tools: {name}", diff(before, after)
            self.gate.ask(cards.plain("mcp", name, title, "Accept them?", rows, changes, level="medium"))
        if listed != agreed:
            with self.gate.approvals.changing("mcp") as section:
                section.get(name, {})["tools"] = listed

    def _start(self, entry: Entry, start: launch.Launch, grants: Grants) -> "Service":
        from sandbox.service import Service

        code = _grants(effects.NONE._replace(read=start.program))
        grants.read, grants.hidden = grants.read | code.read, grants.hidden + code.hidden
        grants.packages, name = self._packages(CLIENT), f"mcp.{entry.name}"
        own = Tool(name, entry.target, {}, requires=[start.pypi or start.npm])
        if start.pypi:
            grants.read[Path(launch.SERVER)] = self._packages(own).resolve()
        elif start.npm:
            folder, program = self.gate.provide_npm_package(own)
            grants.read[Path(launch.SERVER)] = folder.resolve()
            start.command[1] = f"{launch.SERVER}/{program}"
        self.emit(Status(f"starting {entry.name}"))
        env, headers = start.env | mcp_file.filled(entry.env), mcp_file.filled(entry.headers)
        job = {"command": start.command, "url": entry.url, "env": env, "headers": headers, "cwd": start.cwd}
        try:
            return Service(BRIDGE.read_text(), job, grants, config.MCP_TIMEOUT)
        except Stopped as error:
            advice = "Check its entry in mcp.json; it sees only what read, write and network grant."
            raise NovaError(
                f"The MCP server {entry.name} did not start. {redact(str(error))}\n{advice}"
            ) from None

    def _packages(self, tool: Tool) -> Path:
        self.gate.provide_packages(draft := Draft(tool))
        return packages.folder(tool.name, draft.pins)

    def _ask(self, name: str, **request: Any) -> Json:
        try:
            return dict(self._running[name][1].ask(**request))
        except Stopped as error:
            raise NovaError(
                f"The MCP server {name} failed. {redact(str(error))} The next call restarts it."
            ) from None

    def _stop(self, name: str) -> None:
        if running := self._running.pop(name, None):
            running[1].close()


def _effects(entry: Entry, start: launch.Launch) -> effects.Effects:
    return entry.effects._replace(
        read=entry.effects.read + [p for p in start.named if p not in entry.effects.write]
    )


def _grants(touches: effects.Effects) -> Grants:
    return consent.plan(Tool("", "", {}, effects=touches), {}, [], False, set()).grants
