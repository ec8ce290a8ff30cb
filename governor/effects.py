"""A tool's EFFECTS declaration: reading it, and saying it in plain words."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from core.errors import NovaError
from core.secrets import MODEL_KEYS

PORTS = {"": (80, 443), "http": (80,), "https": (443,)}


class Effects(NamedTuple):
    """An entry is a literal, or "{parameter}" for what the call passes."""

    read: list[str]
    write: list[str]
    network: list[str]
    secrets: list[str]
    programs: bool

    @property
    def pure(self) -> bool:
        return not any(self)

    @property
    def acts(self) -> bool:
        """It can change something, or reach out."""
        return bool(self.write or self.network or self.programs)

    @property
    def needs_the_world(self) -> bool:
        """Its `run` cannot work in a check's empty sandbox."""
        system_paths = any(entry.startswith(("/", "~")) for entry in self.read + self.write)
        return bool(self.network or self.secrets or self.programs or system_paths)

    def in_words(self) -> list[str]:
        lines = [
            f"{verb} {', '.join(f'the {noun} given as {name}' if (name := parameter(e)) else e for e in entries)}"
            for verb, noun, entries in (
                ("reads", "path", self.read),
                ("writes", "path", self.write),
                ("connects to", "host", self.network),
                ("uses your secret", "", self.secrets),
            )
            if entries
        ]
        lines += ["runs programs, in the same sandbox"] * self.programs
        return lines or ["none: no files, network, keys or programs"]


NONE = Effects([], [], [], [], False)


def parameter(entry: str) -> str:
    return entry[1:-1] if re.fullmatch(r"\{\w+\}", entry) else ""


def parameters(entries: Iterable[str]) -> list[str]:
    return [name for name in map(parameter, entries) if name]


def parse(declared: object, known_parameters: Collection[str]) -> Effects:
    if not declared:
        return NONE
    if not isinstance(declared, dict) or not set(declared) <= set(Effects._fields):
        raise NovaError(f"EFFECTS must be a dict with no keys but {', '.join(Effects._fields)}.")
    if not isinstance(programs := declared.get("programs", False), bool | list):
        raise NovaError('EFFECTS["programs"] must be True or False.')
    read, write, network, secrets = (strings(declared.get(k), f'EFFECTS["{k}"]') for k in Effects._fields[:4])
    hosts = set(network)
    for entry in read + write + network:
        if name := parameter(entry):
            if name not in known_parameters:
                raise NovaError(f"EFFECTS names {entry}, but run() has no such parameter.")
        elif entry in hosts:
            endpoints(entry)
        elif re.search(r"[{}*\0]", entry):
            raise NovaError(f'{entry!r} in EFFECTS must be a plain path, or "{{parameter}}" alone.')
    for name in secrets:
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
            raise NovaError(
                f"The secret {name!r} must be a variable name in capitals, such as WEATHER_API_KEY."
            )
        if name in MODEL_KEYS or name.startswith("NOVA_") or name.endswith(("_BASE_URL", "OLLAMA_HOST")):
            raise NovaError(f"{name} is Nova's own, and no tool may have it. Use a secret with another name.")
    return Effects(read, write, network, secrets, bool(programs))


def strings(value: object, name: str) -> list[str]:
    items = [value] if isinstance(value, str) else value or []
    items = sorted(items, key=str) if isinstance(items, set) else items
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise NovaError(f"{name} must be a list of strings.")
    return [item.strip() for item in items if item.strip()]


def endpoints(entry: str) -> set[tuple[str, int]]:
    """The (host, port) pairs that `host`, `host:port` or a URL stands for."""
    try:
        url = urlsplit(entry.strip() if re.match(r"\s*\w+://", entry) else f"//{entry.strip()}")
        host = (url.hostname or "").rstrip(".").encode("idna").decode()
        if re.fullmatch(r"[\w.:-]+", host) and url.scheme in PORTS:
            return {(host, port) for port in ([url.port] if url.port else PORTS[url.scheme])}
    except ValueError:
        pass
    raise NovaError(
        f"{entry[:100]!r} is not a host, host:port or http(s) URL. Name one host, without wildcards."
    )
