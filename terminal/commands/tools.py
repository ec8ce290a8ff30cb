"""`tools` and `improve`."""

from contextlib import suppress

from core.errors import NovaError, UsageError
from core.files import Json
from core.text import visible
from governor import inbox, ledger, packages
from governor.gate import Skipped
from governor.tool import FAILED, Tool
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("tools list")
def list_(session: Session) -> Listing:
    """Each tool with its maker, check, approval and use."""
    session.nova.registry.refresh()
    counts = ledger.run_counts()
    rows = [_row(session, tool, counts) for tool in session.nova.registry.tools.values() if not tool.built_in]
    return Listing(
        rows, ("name", "maker", "approval", "check", "calls", "failures", "description"), "No tools."
    )


@command("tools show", "NAME")
def show(session: Session, name: str) -> Json:
    """All about one tool: its request, effects, grants and code."""
    tool = session.nova.registry.get(name.removesuffix(".py"))
    row = _row(session, tool if tool.server else _tool(session, name), ledger.run_counts())
    return row | {"source": "\n" + visible(tool.source)}


@command("tools check", "[NAME]")
def check(session: Session, name: str = "") -> int:
    """Run a tool's check(), or every tool's, in the sandbox."""
    nova, status = session.nova, 0
    nova.registry.refresh()
    for tool in [_tool(session, name)] if name else [t for t in nova.registry.tools.values() if not t.action]:
        pins = nova.gate.approvals.record(tool).get("pins", [])
        if tool.requires and not pins:
            verdict, why = "unchecked", f"its packages are not approved; see `tools approve {tool.name}`"
        else:
            if pins:
                packages.install(tool.name, pins, nova.emit)
            verdict, why = nova.executor.check(tool, pins)
        session.frontend.show(f"{tool.name}: {verdict}" + f": {why}" * bool(why))
        status |= verdict == FAILED
    return status


@command("tools approve", "NAME")
def approve(session: Session, name: str) -> str:
    """Say yes to a tool as its file now stands, packages included."""
    nova, tool = session.nova, _tool(session, name)
    nova.gate.answered.add(tool.name)
    try:
        nova.call(tool, None)
    finally:
        nova.gate.answered.clear()
    row = _row(session, tool, {})
    return f"Approved {tool.name} (check: {row['check']}). Effects: {'; '.join(tool.effects.in_words())}."


@command("tools revoke", "NAME")
def revoke(session: Session, name: str) -> str:
    """Take back a tool's approval and grants, at once."""
    if server := session.nova.registry.get(name.removesuffix(".py")).server:
        return session.nova.servers.revoke(server)
    tool = _tool(session, name)
    session.nova.gate.approvals.revoke(tool)
    session.nova.gate.log("decision", tool.name, "user", "revoked")
    return f"Revoked {tool.name}. Its next call asks again."


@command("tools rollback", "NAME")
def rollback(session: Session, name: str) -> str:
    """Go back to the version approved before this one."""
    outcome = session.nova.gate.approvals.rollback(name := name.removesuffix(".py"))
    session.nova.gate.log("decision", name, "user", "rolled back")
    return outcome


@command("tools run", "NAME [KEY=VALUE...]", quotes=True)
def run(session: Session, name: str, *pairs: str) -> int:
    """Call a tool through the same gate and sandbox."""
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise UsageError(f'{wrong[0]!r} is not KEY=VALUE. Write a value with spaces as key="two words".')
    arguments = dict(pair.split("=", 1) for pair in pairs)
    return session.report(session.nova.call(session.nova.registry.get(name), arguments))


@command("improve", "TOOL [WISH...]", verbatim=True)
def improve(session: Session, name: str, *wish: str) -> str:
    """Have the builder repair a tool, or change it as you wish."""
    nova = session.nova
    with inbox.parking(nova.gate.conversation.id, name):
        draft = nova.builder.improve(_tool(session, name), " ".join(wish))
    with suppress(Skipped):
        nova.call(draft.tool, None, draft)
        return f"The new version of {name} is live. `tools rollback {name}` brings back the old one."
    return f"{name} stays as it was."


def _tool(session: Session, name: str) -> Tool:
    tool = session.nova.registry.get(name.removesuffix(".py"))
    if tool.server:
        raise NovaError(f"{name} is a tool of the MCP server {tool.server}. See `help mcp`.")
    if tool.action:
        raise NovaError(f"{name} is built into Nova and has no tool file. `tools` lists those that do.")
    return tool


def _row(session: Session, tool: Tool, counts: dict[str, list[int]]) -> Json:
    approvals = session.nova.gate.approvals
    record, approved = approvals.record(tool), bool(tool.server) or approvals.approved(tool)
    current = record if record.get("sha256") == tool.sha256 else {}
    unapproved = "revoked" if record.get("revoked") else "changed" if record else "not yet"
    origin = f"mcp:{tool.server}" if tool.server else "user"
    calls, failures = counts.get(tool.name, (0, 0))
    return {
        "name": tool.name,
        "description": tool.description,
        "maker": "bundled" if tool.bundled else current.get("maker", origin),
        "request": current.get("request", ""),
        "check": current.get("check", "as shipped" if tool.bundled else "not run"),
        "approved": approved,
        "approval": "approved" if approved else unapproved,
        "approved_at": current.get("time", ""),
        "effects": tool.effects.in_words(),
        "grants": record.get("grants", []) if approved else [],
        "packages": current.get("pins", []),
        "calls": calls,
        "failures": failures,
        "sha256": tool.sha256,
    }
