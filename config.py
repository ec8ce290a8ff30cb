"""Every setting. `X` here is overridden by `NOVA_X` in the home's .env, and that by the environment."""

import io
import os
from pathlib import Path

from core import files
from core.errors import UsageError

CHAT_MODEL = "gemma-4-31b-it,gemma-4-26b-a4b-it,gemini-3.5-flash-lite"
"""The models that talk, in order of fallback."""

BUILDER_MODEL = "gemini-3.8-flash,gemini-helium,gemini-3.6-flash,gemini-3.5-flash-lite"
"""The models that write tools. If only `CHAT_MODEL` is set and names no Google model, it builds too."""

TOOL_PROTOCOL = "auto"
"""How a model calls tools: `native`, `text`, or `auto` (text for `local:` and where native calls fail)."""

MODEL_TIMEOUT = 120.0
"""Seconds that a hosted model may stay silent before Nova tries the next. Local ones get five times that."""

QUOTA_WAIT = 65.0
"""The longest wait, in seconds, for a per-minute quota when no other model can answer."""

PROMPT_TOKENS = 5000
"""The most that a request may hold. The user's message and personality.md are never cut to fit."""

CONTEXT_TOKENS = 0
"""The context size of an OpenAI-compatible model. 0 means 4,096 for Ollama and 8,192 for `local:`."""

MAX_STEPS = 10
"""Model requests in one turn before Nova asks whether to go on."""

TURN_TOKENS = 100_000
"""Tokens in one turn, its helpers' included, before Nova asks whether to go on."""

TOOLS_OFFERED = 8
"""How many tools are picked for a message by relevance."""

TOOL_TIMEOUT = 10.0
"""Seconds that a tool may run, unless its approved file declares `TIMEOUT`."""

TOOL_MEMORY_MB = 1024
"""The memory of each process in the sandbox, in MiB."""

FORGE_TRIES = 3
"""Builder requests for one tool, repairs included."""

REFLECTION = True
"""Whether Nova notes lasting facts and summarises long conversations, on at most a tenth of the tokens."""

EMBEDDING_MODEL = "auto"
"""Adds meaning to recall in a large memory: a model, `off`, or `auto` for the chat provider's, if it has one."""

REVIEWER = True
"""Whether a chat model reads each draft that has effects. It can only advise against one."""

AUTO_APPROVE_PURE = False
"""Approve a tool without a card if it has no effects or packages and passes its check in the sandbox."""

MCP_TIMEOUT = 60.0
"""Seconds that an MCP server may take to start, or to answer a call."""

SHELL_TOOL = True
"""Whether the bundled `shell` tool exists."""

DEFAULTS = {name: value for name, value in globals().items() if name.isupper()}
CHOICES = {"TOOL_PROTOCOL": ("auto", "native", "text")}
SWITCH = dict.fromkeys(("on", "true", "yes", "1"), True) | dict.fromkeys(("off", "false", "no", "0"), False)

VERSION = "0.1.0"
CODE = Path(__file__).resolve().parent
HOME = CODE
dotenv: dict[str, str] = {}


def env(name: str) -> str:
    """A key, an address or a raw setting. Keys stay out of os.environ, so no child inherits them."""
    return (os.environ.get(name) or dotenv.get(name, "")).strip()


def load() -> None:
    """Find the home, read its .env and apply every override."""
    global HOME, BUILDER_MODEL
    HOME = _find_home()
    dotenv.clear()
    dotenv.update(_read_dotenv(HOME / ".env"))
    for name, default in DEFAULTS.items():
        text = env(f"NOVA_{name}")
        globals()[name] = _convert(name, text, default) if text else default
    # Nothing goes to a provider that the user did not list.
    talks_to_google = any(":" not in name for name in CHAT_MODEL.split(",") if name.strip())
    if not (talks_to_google or env("NOVA_BUILDER_MODEL")):
        BUILDER_MODEL = CHAT_MODEL


def save(name: str, value: str) -> None:
    """Set one variable in .env, leaving its other lines as they are."""
    from dotenv.parser import parse_stream

    path = HOME / ".env"
    with files.locked(HOME / ".nova" / "env"):
        entries = parse_stream(io.StringIO(files.read_text(path)))
        kept = "".join(entry.original.string for entry in entries if (entry.key or "").upper() != name)
        quoted = value.replace("\\", "\\\\").replace("'", "\\'")
        files.write(path, f"{kept.rstrip()}\n{name}='{quoted}'\n".lstrip("\n"), mode=0o600)
    dotenv[name] = value
    if name in os.environ:
        os.environ[name] = value


def _find_home() -> Path:
    if chosen := os.environ.get("NOVA_HOME"):
        return Path(chosen).expanduser().resolve()
    if (CODE / "run").exists():
        return CODE
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "nova").resolve()


def _read_dotenv(path: Path) -> dict[str, str]:
    if not (text := files.read_text(path, 2**20)):
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for entry in parse_stream(io.StringIO(text)):
        if entry.error or (entry.key and entry.value is None):
            source = entry.original.string
            line = entry.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise UsageError(f"Line {line} of {path} cannot be read. Write it as NAME=value, or remove it.")
        if entry.key:
            values[entry.key.upper()] = entry.value or ""
    return values


def _convert(name: str, text: str, default: object) -> object:
    if isinstance(default, bool):
        if text.lower() in SWITCH:
            return SWITCH[text.lower()]
        expected = "on or off"
    elif isinstance(default, int | float):
        expected = "a positive number" if isinstance(default, float) else "a positive whole number"
        try:
            if 0 < (number := type(default)(text)) < 1e9 or number == default:
                return number
        except ValueError:
            pass
    elif name in CHOICES:
        if text.lower() in CHOICES[name]:
            return text.lower()
        expected = "one of " + ", ".join(CHOICES[name])
    else:
        return text
    raise UsageError(f"NOVA_{name} is {text!r}. Set it to {expected}, in .env or the environment.")
