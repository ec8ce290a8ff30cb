"""What Nova knows about a tool."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from core.files import Json, sha256
from governor import effects
from governor.effects import Effects
from models.types import Declaration

PASSED, OFFLINE, UNCHECKED, FAILED = "passed", "checked offline", "unchecked", "failed"
STORED = "name description parameters triggers source effects requires timeout has_check bundled"
MENU = "enable"  # the action with which a model asks to be offered another


@dataclass
class Tool:
    """A tool file as it was read; or, with `action`, something that Nova does itself."""

    name: str
    description: str
    parameters: Json
    triggers: list[str] = field(default_factory=list)
    source: str = ""
    effects: Effects = effects.NONE
    requires: list[str] = field(default_factory=list)
    timeout: float = 0
    has_check: bool = False
    bundled: bool = False
    action: Callable[..., str] | None = None
    # An action with `when` is offered exactly when that holds, and not by relevance.
    when: Callable[[], bool] | None = None
    server: str = ""  # the MCP server whose tool this is; its action calls that
    triggered: bool = False  # a trigger chose it for this call, and nobody asked for it by name

    @property
    def built_in(self) -> bool:
        return bool(self.action) and not self.server

    @property
    def sha256(self) -> str:
        return sha256(self.source)

    @property
    def declaration(self) -> Declaration:
        return Declaration(self.name, self.description, self.parameters)

    def fingerprint(self, pins: list[str]) -> str:
        """What an approval binds: code, effects and pinned packages."""
        return sha256(repr((self.sha256, list(self.effects), sorted(pins))))

    def stored(self) -> Json:
        return {name: getattr(self, name) for name in STORED.split()}

    @classmethod
    def restore(cls, stored: Json) -> "Tool":
        fields: Json = {name: stored[name] for name in STORED.split()}
        fields["effects"] = Effects(*stored["effects"])
        return cls(**fields)


@dataclass
class Draft:
    """A version of a tool that has not been approved, with what its card will say."""

    tool: Tool
    maker: str = "user"  # or "bundled", or the model that wrote it
    request: str = ""
    replaces: str = ""  # hash of the one file in tools/ that it may overwrite
    pins: list[str] = field(default_factory=list)
    check: str = ""
    problem: str = ""  # why the check failed or is missing
    dropped: list[str] = field(default_factory=list)  # what the previous version's check no longer finds true
    objections: list[str] = field(default_factory=list)  # from the reviewer

    @property
    def forged(self) -> bool:
        return self.maker not in ("user", "bundled")

    def stored(self) -> Json:
        return vars(self) | {"tool": self.tool.stored()}

    @classmethod
    def restore(cls, stored: Json) -> "Draft":
        return cls(**{**stored, "tool": Tool.restore(stored["tool"])})


def action(
    run: Callable[..., str], name: str, description: str, /, *triggers: str, **parameters: str
) -> Tool:
    """Declare an action. Each parameter is "TYPE meaning", with "?" after the type if it is optional."""
    properties: dict[str, Any] = {}
    required = []
    for parameter, text in parameters.items():
        kind, _, meaning = text.partition(" ")
        properties[parameter] = {"type": kind.rstrip("?")} | ({"description": meaning} if meaning else {})
        if kind.startswith("array"):
            properties[parameter]["items"] = {"type": "string"}
        if not kind.endswith("?"):
            required.append(parameter)
    schema = {"type": "object", "properties": properties, "required": required}
    return Tool(name, description, schema, list(triggers), action=run)
