"""`edit`, `model` and `prompt`: seeing and changing what Nova is."""

import copy
import json
import os
import shlex
import shutil
import signal
import subprocess
import termios
import time

import config
from conversation import persona
from core import files
from core.errors import NovaError, UsageError
from governor.approvals import tool_path
from models import health, history
from models.providers import Model, listed
from models.types import Message
from terminal import keyboard
from terminal.commands.table import Listing, command
from terminal.session import Session


@command("edit", "NAME")
def edit(session: Session, name: str) -> str:
    """Open personality, context, memory, goals, principles or a tool in $EDITOR."""
    name = name.removesuffix(".md").removesuffix(".py").removeprefix("tools/")
    if name.lower() in (*persona.FILES, "memory"):
        path, effect = config.HOME / f"{name.lower()}.md", "It applies from the next message."
    else:
        path, effect = tool_path(name), "Its next call shows the change on a card."
        if "/" in name or not path.exists():  # a bundled tool is edited as a copy in the home
            if not (source := session.nova.registry.get(name).source):
                raise NovaError(f"{name} has no tool file. `tools` lists those that do.")
            files.write(path, source)
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not (chosen or keyboard.at_terminal()):
        raise UsageError(f"edit needs a terminal. The file is {path}.")
    before = files.read_bytes(path) if path.exists() else b""
    _run_editor(chosen or ("nano" if shutil.which("nano") else "vi"), str(path))
    changed = before != (files.read_bytes(path) if path.exists() else b"")
    session.nova.registry.refresh()
    return f"Saved {path.name}. {effect}" if changed else f"{path.name} is unchanged."


def _run_editor(editor: str, path: str) -> None:
    usual = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C belongs to the editor
    try:
        with keyboard.modes(on=termios.ECHO | termios.ICANON):
            status = subprocess.call([*shlex.split(editor), path])
    except (OSError, ValueError):
        raise NovaError(
            f"The editor {editor!r} cannot be started. Set EDITOR to one that is installed."
        ) from None
    finally:
        signal.signal(signal.SIGINT, usual)
    if status:
        raise NovaError(f"{editor} ended with status {status}. Look at {path} to see what was saved.")


@command("model", "[MODEL,...]")
def model(session: Session, *words: str) -> Listing | str:
    """Show the models, or switch the chat model and save that in .env."""
    if (names := ",".join(" ".join(words).replace(",", " ").split())) in ("", "list"):
        roles = ("chat", session.nova.models), ("builder", session.nova.builder.models)
        rows = [
            {"role": role, "model": m.name, "text": _state(m)} for role, chain in roles for m in chain.listed
        ]
        return Listing(rows, ("role", "model", "text"), "No model is listed.")
    for each in listed(names):
        if lack := each.lacks():
            raise NovaError(f"{each.name} cannot be asked yet, so nothing changed. First {lack}.")
    config.save("NOVA_CHAT_MODEL", names)
    config.load()
    session.reload_models()
    return f"Now talking to {names}. Tools are built by {config.BUILDER_MODEL}."


def _state(model: Model) -> str:
    if until := health.marks(model).get(health.COOLING):
        return f"tried last until {time.strftime('%a %H:%M', time.localtime(until))}"
    return model.lacks() or "ready"


@command("prompt", "[MESSAGE...]")
def prompt(session: Session, *words: str) -> str:
    """Show exactly what the model would be sent for a message, and its size. Nothing is sent."""
    nova, text = session.nova, " ".join(words) or "(your next message)"
    conversation = copy.copy(nova.gate.conversation)
    conversation.messages = [*conversation.messages, Message("user", text)]
    nova.registry.refresh()
    tools = nova.registry.offer(text, conversation, [], nova.models.input_limit())
    request = nova.models.as_sent(nova.prompt(conversation, len(conversation.messages) - 1, tools).request)
    parts = ["--- system", request.system]
    if request.tools:
        parts += ["--- tools", *(json.dumps(vars(tool), ensure_ascii=False) for tool in request.tools)]
    for message in request.messages:
        calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in message.calls)
        parts += filter(None, [f"--- {message.role}", message.text, *calls])
    size = f"--- at most about {history.estimate(request):,} tokens, of a budget of {config.PROMPT_TOKENS:,}"
    return "\n".join([*parts, size])
