"""`skills`, `mcp` and `schedule`."""

import re
import shlex

from abilities import mcp_file
from core.errors import NovaError, UsageError
from core.files import Json
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("skills list")
def skills(session: Session) -> Listing:
    """The skills in the home's skills/ folder."""
    allowed = session.nova.gate.approvals.section("skills")
    rows = [
        {"name": name, "scripts": "allowed" if name in allowed else "ask", "description": description}
        for name, description in session.nova.skills.listed().items()
    ]
    return Listing(rows, ("name", "scripts", "description"), "No skills. Put one in skills/NAME/SKILL.md.")


@command("skills revoke", "NAME")
def revoke_skill(session: Session, name: str) -> str:
    """Make a skill's scripts ask again."""
    with session.nova.gate.approvals.changing("skills") as section:
        if not section.pop(name, None):
            raise NovaError(f"No skill {name!r} may run scripts without asking. `skills` lists them.")
    session.nova.gate.log("decision", f"skill:{name}", "user", "revoked")
    return f"The scripts of {name} ask again."


@command("mcp list")
def servers(session: Session) -> Listing:
    """The servers in mcp.json."""
    rows = []
    for name, given in mcp_file.servers().items():
        record = session.nova.servers.record(name)
        try:
            entry = mcp_file.entry(name, given)
            text, approval = entry.target, "approved" if record.get("digest") == entry.digest else "changed"
        except NovaError as error:
            text, approval = str(error), "broken"
        approval = "not yet" if approval == "changed" and not record else approval
        rows.append({"name": name, "approval": approval, "tools": len(record.get("tools", ())), "text": text})
    return Listing(rows, ("name", "approval", "tools", "text"), "No MCP servers. `mcp add` adds one.")


@command("mcp add", "NAME [GRANT...] COMMAND...|URL", quotes=True, verbatim=True)
def add_server(session: Session, name: str, *words: str) -> str:
    """Add and connect a server. A GRANT is --read=PATH, --write=FOLDER or --network=HOST."""
    arguments: Json = {"name": name}
    rest = list(words)
    while rest and (grant := re.fullmatch(r"--(read|write|network)=(.+)", rest[0])):
        arguments.setdefault(grant[1], []).append(grant[2])
        del rest[0]
    if not (rest := rest[rest[:1] == ["--"] :]) or rest[0].startswith("-"):
        raise UsageError("Usage: mcp add NAME [--read=PATH] [--write=FOLDER] [--network=HOST] COMMAND...|URL")
    arguments |= {"url": rest[0]} if "://" in rest[0] else {"command": shlex.join(rest)}
    return session.act("add_mcp_server", **arguments)


@command("mcp connect", "NAME")
def connect(session: Session, name: str) -> str:
    """Connect a server that you put in mcp.json, after a card."""
    return session.act("add_mcp_server", name=name)


@command("mcp revoke", "NAME")
def revoke_server(session: Session, name: str) -> str:
    """Stop a server and take back its approval."""
    if not session.nova.servers.record(name):
        raise NovaError(f"No MCP server {name!r} is approved. `mcp` lists them.")
    return session.nova.servers.revoke(name)


@command("mcp remove", "NAME")
def remove_server(session: Session, name: str) -> str:
    """Take a server out of mcp.json."""
    return session.nova.servers.remove(name)


@command("schedule list")
def schedules(session: Session) -> Listing:
    """The requests that run by the clock."""
    from abilities import timers

    rows = [
        {"name": name, **entry, "times": timers.parse(entry["when"]).words}
        for name, entry in session.nova.schedules.stored().items()
    ]
    return Listing(
        rows, ("name", "times", "request"), 'No schedules. Try "every morning at 8, check the disk".'
    )


@command("schedule add", "NAME WHEN REQUEST...", quotes=True, verbatim=True)
def add_schedule(session: Session, name: str, when: str, *request: str) -> str:
    """Add one, after a card. WHEN is quoted: "0 8 * * *" or "2030-01-31 08:00"."""
    return session.act("schedule", name=name, when=when, request=" ".join(request))


@command("schedule remove", "NAME")
def remove_schedule(session: Session, name: str) -> str:
    """Remove a schedule and its timer."""
    return session.nova.schedules.remove(name)
