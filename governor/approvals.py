"""What the user has said yes to: versions of tools, their lasting grants, and packages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import config
from core import files, home, shipped
from core.errors import NovaError
from core.files import Json
from governor.tool import Draft, Tool

SHAPE = {f"{name}?": {str: dict} for name in ("tools", "packages", "npm", "mcp")} | {"skills?": {str: str}}


class Approvals:
    """Read afresh whenever the file changes, so that another Nova's `revoke` holds at once."""

    def __init__(self) -> None:
        self.path = home.state("approvals.json")
        self._stamp: str | None = None
        self._document: Json = {}

    def section(self, name: str) -> Json:
        if (stamp := files.stamp(self.path)) != self._stamp:
            self._document, self._stamp = files.read_json(self.path, SHAPE), stamp
        section: Json = self._document.get(name, {})
        return section

    @contextmanager
    def changing(self, section: str) -> Iterator[Json]:
        with files.updating(self.path, SHAPE) as document:
            yield document.setdefault(section, {})

    def record(self, tool: Tool) -> Json:
        """The last approval under this tool's name, which may be of another version."""
        return dict(self.section("tools").get(_key(tool), {}))

    def approved(self, tool: Tool, confined: bool = True) -> bool:
        record = self.record(tool)
        if record.get("revoked"):
            return False
        same = record.get("fingerprint") == tool.fingerprint(record.get("pins", []))
        return tool.bundled or (same and (confined or record.get("unconfined", False)))

    def approve(self, draft: Draft, confined: bool) -> None:
        """Record the yes; a forged draft also becomes a file in tools/."""
        tool = draft.tool
        with self.changing("tools") as records:
            if draft.forged:
                _install(tool.name, tool.source, draft.replaces)
            files.write(_version(tool.sha256), tool.source)
            old = records.get(_key(tool), {})
            new = {"sha256": tool.sha256, "fingerprint": tool.fingerprint(draft.pins), "pins": draft.pins}
            new_version = old.get("sha256") != tool.sha256
            record: Json = (
                {"maker": draft.maker, "request": draft.request, "grants": []} if new_version else old
            )
            earlier = old.pop("earlier", []) + ([old] if new_version and "sha256" in old else [])
            record |= new | {"time": home.now(), "check": draft.check, "earlier": earlier}
            records[_key(tool)] = record | {"revoked": False, "unconfined": not confined}

    def grant(self, tool: Tool, grants: list[str]) -> None:
        with self.changing("tools") as records:
            record = records.setdefault(_key(tool), {})
            record["grants"] = sorted({*record.get("grants", []), *grants})

    def revoke(self, tool: Tool) -> None:
        with self.changing("tools") as records:
            record = records.setdefault(_key(tool), {})
            for version in (record, *record.get("earlier", [])):
                version |= {"revoked": True, "grants": []}

    def approved_source(self, name: str) -> str:
        """The last approved version's text; empty if there is none that can be trusted."""
        sha256 = self.section("tools").get(name, {}).get("sha256", "")
        source = files.read_text(_version(sha256))
        return source if files.sha256(source) == sha256 else ""

    def rollback(self, name: str) -> str:
        """Drop an unapproved edit or, if there is none, go back one approved version."""
        with self.changing("tools") as records:
            record = records.get(name, {})
            current = files.read_text(tool_path(name)) if record else ""
            if files.sha256(current) == record.get("sha256"):
                *earlier, previous = record["earlier"] or [{}]
                record = previous | {"earlier": earlier}
            source = files.read_text(_version(record.get("sha256", "")))
            if files.sha256(source) != record.get("sha256"):
                step = f"`tools revoke {name}` stops it."
                if f"tools/{name}.py" in shipped.hashes() and config.HOME != config.CODE:
                    step = f"To have the bundled one again, delete {tool_path(name)}."
                raise NovaError(f"There is no earlier version of {name!r}. {step}")
            _install(name, source, files.sha256(current))
            records[name] = record
        kept = f" The one it replaces is kept as {_version(files.sha256(current))}." if current else ""
        return f"{name} is back at its version of {record['time'][:10]}.{kept}"


def tool_path(name: str) -> Path:
    return config.HOME / "tools" / f"{name}.py"


def _install(name: str, source: str, replaces: str) -> None:
    if current := files.read_text(tool_path(name)):
        if files.sha256(current) not in (replaces, files.sha256(source)):
            raise NovaError(
                f"tools/{name}.py has changed meanwhile, and stays as it is. Use it, or move it and try again."
            )
        files.write(_version(files.sha256(current)), current)
    files.write(tool_path(name), source)


def _version(sha256: str) -> Path:
    return home.state("versions", f"{sha256}.py")


def _key(tool: Tool) -> str:
    """A bundled tool keeps its grants, or its revocation, through an upgrade."""
    return f"bundled:{tool.name}" if tool.bundled else tool.name
