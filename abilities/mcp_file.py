"""mcp.json: the usual `mcpServers`, each with optional `read`, `write` and `network` grants."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import config
from core import files, home, secrets
from core.errors import NovaError
from core.files import Json
from governor import effects

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}")


class Entry(NamedTuple):
    name: str
    command: list[str]
    url: str
    env: dict[str, str]
    headers: dict[str, str]
    effects: effects.Effects
    cwd: str

    @property
    def digest(self) -> str:
        return files.sha256(json.dumps(self))

    @property
    def target(self) -> str:
        return self.url or shlex.join(self.command)


def path() -> Path:
    return config.HOME / "mcp.json"


def servers() -> Json:
    found = _document().get("mcpServers", {})
    return {
        name: each for name, each in found.items() if not (isinstance(each, dict) and each.get("disabled"))
    }


@contextmanager
def changing() -> Iterator[Json]:
    with files.locked(home.state("mcp")):
        document = _document()
        yield document.setdefault("mcpServers", {})
        files.write(path(), json.dumps(document, indent=2, ensure_ascii=False) + "\n", 0o600)


def entry(name: str, given: object) -> Entry:
    if not re.fullmatch(r"\w[\w. -]{0,39}", name, re.ASCII):
        raise NovaError(f"{name[:60]!r} cannot name an MCP server. Use up to 40 letters, digits, - and _.")
    if not isinstance(given, dict) or bool(given.get("command")) == bool(given.get("url")):
        raise NovaError(f"The MCP server {name} needs either a command or a url.")
    env, headers, args = given.get("env") or {}, given.get("headers") or {}, given.get("args") or []
    if not (isinstance(env, dict) and isinstance(headers, dict) and isinstance(args, list)):
        raise NovaError(f"For the MCP server {name}, env and headers must be objects, and args a list.")
    url = str(given.get("url") or "")
    if given.get("type") == "sse" or (url and not url.startswith(("http://", "https://"))):
        raise NovaError(f"The MCP server {name} needs the http(s) address of a streamable HTTP endpoint.")
    env, headers = ({key: _defaulted(str(value)) for key, value in each.items()} for each in (env, headers))
    for key, value in (env | headers).items():
        if not VARIABLE.search(value):
            secrets.hide(key, value)
    declared = {
        key: effects.strings(given.get(key), f"{key} of {name}") for key in ("read", "write", "network")
    }
    # The proxy admits a private address only by number.
    declared["network"] += dict.fromkeys([url, url.replace("://localhost", "://127.0.0.1", 1)] if url else [])
    declared["secrets"] = sorted(set(VARIABLE.findall(" ".join([*env.values(), *headers.values()]))))
    command = [] if url else [_defaulted(str(word)) for word in (given["command"], *args)]
    cwd = _defaulted(str(given.get("cwd") or ""))
    if unfilled := VARIABLE.search(" ".join([url, cwd, *command])):
        raise NovaError(
            f"For the MCP server {name}, {unfilled[0]} works only in env and headers. Write it out."
        )
    touches = effects.parse(declared | {"programs": not url}, ())
    return Entry(name, command, url, env, headers, touches, cwd)


def _defaulted(text: str) -> str:
    """${NAME:-default} is the default unless NAME is set, and ${HOME} is no secret."""
    text = re.sub(r"\$\{(\w+):-([^}]*)\}", lambda m: f"${{{m[1]}}}" if config.env(m[1]) else m[2], text)
    return text.replace("${HOME}", str(Path.home()))


def filled(values: dict[str, str]) -> dict[str, str]:
    return {key: VARIABLE.sub(lambda match: config.env(match[1]), value) for key, value in values.items()}


def _document() -> Json:
    try:
        document = json.loads(files.read_text(path(), 2**20).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise NovaError(f"mcp.json is not JSON ({error}). Correct it.") from None
    if not isinstance(document, dict) or (document and not isinstance(document.get("mcpServers"), dict)):
        raise NovaError('mcp.json must have the form {"mcpServers": {"NAME": {...}}}. Correct it.')
    return document
