"""The rules of consent: what one call would be granted, and what must be asked first."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path

import config
from core import home
from core.errors import NovaError, Refused
from core.files import Json
from governor import effects
from governor.tool import Tool
from sandbox.grants import Grants

# Links among these are the system's own; a literal path that leads through any other link is asked about.
SYSTEM_LINKS = ("/sys/", "/proc/", "/etc/", "/usr/", "/lib/", "/bin/", "/var/run/", "/run/")
# Other processes' memory and environment, and devices. /proc/PID/net describes the machine, not a process.
OFF_LIMITS = re.compile(r"/dev(/.*)?|/proc(/kcore|/\d+(?!\d|/net\b|/mounts$).*)?", re.DOTALL)
HOME_ENTRIES = (".env", ".nova", "tools", "skills", "mcp.json")


@dataclass(frozen=True)
class Ask:
    """Something beyond the approved card. `always` is the lasting grant on offer, if any."""

    text: str
    always: str = ""
    grave: bool = False


@dataclass
class Plan:
    arguments: Json
    grants: Grants
    asks: list[Ask] = field(default_factory=list)
    reads_outside: bool = False
    writes_outside: bool = False


def plan(tool: Tool, arguments: Json, lasting: Sequence[str], exposed: bool, hosts_asked: set[str]) -> Plan:
    """`exposed`: the conversation has read outside workspace/. `hosts_asked`: what it has allowed since."""
    # An empty path would resolve to all of workspace/, so it stands for the default, or for no path.
    empty = [n for n in effects.parameters(tool.effects.read + tool.effects.write) if arguments.get(n) == ""]
    arguments = arguments | {name: tool.parameters["properties"][name].get("default", "") for name in empty}
    result = Plan(dict(arguments), Grants(programs=tool.effects.programs, hidden=list(nova_paths())))
    for mode, entries in (("read", tool.effects.read), ("write", tool.effects.write)):
        for text, literal in _expand(entries, arguments):
            _plan_path(result, mode, text, literal, lasting)
    for name in effects.parameters(tool.effects.read + tool.effects.write):
        if (given := arguments.get(name)) not in (None, ""):
            real = [str(real_path(str(each))) for each in (given if isinstance(given, list) else [given])]
            result.arguments[name] = real if isinstance(given, list) else real[0]
    for text, literal in _expand(tool.effects.network, arguments):
        endpoints = effects.endpoints(text)
        result.grants.hosts |= endpoints
        host = host_label(*min(endpoints))
        if (exposed or result.reads_outside) and host not in hosts_asked:
            why = "although this conversation reads files outside workspace/"
            result.asks.append(Ask(f"connect to {host}, {why}", grave=True))
        elif not literal and f"network {host}" not in lasting:
            result.asks.append(Ask(f"connect to {host}", f"network {host}"))
    if tool.name == "shell":
        result.asks.append(Ask("run this command in workspace/", grave=True))
    result.asks = list(dict.fromkeys(result.asks))
    return result


def host_label(host: str, port: int) -> str:
    return host if port in (80, 443) else f"{host}:{port}"


def real_path(text: str) -> Path:
    if not text.isprintable() or len(text) > 4096:
        raise NovaError(f"{text[:80]!r} is not a usable path.")
    return Path(os.path.realpath(_written_path(text)))


def _written_path(text: str) -> Path:
    if text == "~" or text.startswith("~/"):  # as the tool sees it, also where the user's folder is a link
        return Path.home().resolve() / text[2:].lstrip("/")
    # Models and people often spell out the folder that relative paths already start in.
    relative = re.sub(r"^(\./)?workspace(/+|$)", "", os.path.expanduser(text))
    return home.workspace() / relative


def _expand(entries: list[str], arguments: Json) -> Iterator[tuple[str, bool]]:
    for entry in entries:
        if not (name := effects.parameter(entry)):
            yield entry, True
        elif (given := arguments.get(name)) not in (None, ""):
            yield from ((str(each), False) for each in (given if isinstance(given, list) else [given]))


def _plan_path(result: Plan, mode: str, text: str, literal: bool, lasting: Sequence[str]) -> None:
    real, written = real_path(text), Path(os.path.normpath(_written_path(text)))
    inside = real.is_relative_to(home.workspace())
    _refuse_the_forbidden(real, mode, inside)
    if mode == "write":
        result.grants.write.append(real)
    else:
        result.grants.read[written if literal else real] = real
        result.grants.hidden += _hidden_within(real)
    # workspace/ may itself be a link to the user's folder, dot-entries and all.
    if inside and not (Path.home().resolve().is_relative_to(home.workspace()) and _dot_entry(real)):
        return
    result.writes_outside |= mode == "write"
    result.reads_outside |= real.exists()  # a tool also sees what it is about to overwrite
    shown, dotted = home.portable(real), _dot_entry(real)
    if mode == "write" and real.is_dir():
        result.asks.append(Ask(f"change or delete anything in {shown}", grave=True))
    elif literal and (real == written or all(str(path).startswith(SYSTEM_LINKS) for path in (written, real))):
        return
    elif not any(_covers(grant, mode, real) for grant in lasting):
        scope = real if dotted or real.is_dir() else real.parent
        result.asks.append(Ask(f"{mode} {shown}", f"{mode} {home.portable(scope)}", grave=dotted))


def _covers(grant: str, mode: str, real: Path) -> bool:
    granted_mode, _, stored = grant.partition(" ")
    folder = home.locate(stored)
    return (
        granted_mode == mode and real.is_relative_to(folder) and (_dot_entry(folder) or not _dot_entry(real))
    )


def _dot_entry(real: Path) -> bool:
    user = Path.home().resolve()
    dotted = user in real.parents and real.relative_to(user).parts[0].startswith(".")
    return dotted or any(map(real.is_relative_to, _dot_entries()))


def _dot_entries() -> list[Path]:
    """With the places that they lead to: dotfiles are often links into an ordinary folder."""
    user = Path.home().resolve()
    entries = [user / name for name in os.listdir(user) if name.startswith(".")] if user.is_dir() else []
    targets = [Path(os.path.realpath(entry)) for entry in entries if entry.is_symlink()]
    return entries + [target for target in targets if target.is_relative_to(user) and target != user]


def _hidden_within(real: Path) -> list[Path]:
    candidates = [*_dot_entries(), Path("/proc"), Path("/dev")]
    return [path for path in candidates if path != real and path.is_relative_to(real)]


def _refuse_the_forbidden(real: Path, mode: str, inside: bool) -> None:
    shown = home.portable(real)
    own = [path for path in nova_paths() if not (inside and path in home.workspace().parents)]
    if mode == "write":
        own += map(Path, (os.path.realpath(sys.base_prefix), "/proc", "/sys"))
    if any(map(real.is_relative_to, own)):
        raise Refused(
            f"Denied: {shown} is part of Nova or its home, which no tool may {mode}. Use workspace/."
        )
    if OFF_LIMITS.fullmatch(str(real)):
        raise Refused(
            f"Denied: {shown} would expose devices or other processes. Name one file, as in /proc/meminfo."
        )
    if mode == "write" and any(
        path.is_relative_to(real) for path in (*own, Path.home().resolve(), *_hidden_within(real))
    ):
        raise Refused(f"Denied: {shown} holds Nova or hidden files. Name a file, or a folder further down.")
    if twin := _twin_of_the_keys(real):
        raise Refused(
            f"Denied: {twin} is a hard link to Nova's .env. Delete that link, or name another path."
        )


def _twin_of_the_keys(real: Path) -> str:
    """A hard link is the same file under a name that no mount can tell from any other."""
    keys = config.HOME / ".env"
    if not keys.exists() or (status := keys.stat()).st_nlink == 1:
        return ""
    within = (os.path.join(folder, name) for folder, _, names in os.walk(real) for name in names)
    for path in chain([str(real)], within):
        with suppress(OSError):
            if os.path.samestat(os.lstat(path), status) and path != str(keys.resolve()):
                return path
    return ""


def nova_paths() -> list[Path]:
    """Nova's code, its venv and its home, with whatever the home's entries are links to."""
    entries = [entry for entry in os.scandir(config.HOME) if entry.is_symlink()]
    linked = [Path(os.path.realpath(e)) for e in entries if e.name in HOME_ENTRIES or e.name.endswith(".md")]
    return [config.HOME, *_code_paths(), *linked]


@cache
def _code_paths() -> list[Path]:
    return [config.CODE, *([Path(sys.prefix).resolve()] if sys.prefix != sys.base_prefix else [])]
