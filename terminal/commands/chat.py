"""Commands about the chat itself."""

from conversation.transcript import Conversation, typed
from core.errors import NovaError, UsageError
from terminal.commands.table import COMMANDS, command
from terminal.keyboard import at_terminal
from terminal.session import Session

KEYS = (
    "Alt-Enter starts a new line, Tab completes, Ctrl-R searches what you typed, and @PATH attaches a file."
)


@command("help", "[COMMAND]")
def help_(session: Session, name: str = "") -> str:
    """List the commands."""
    from terminal.cli import USAGE

    chosen = [each for each in COMMANDS.values() if each.name.split()[0] == name.lstrip("/")]
    listed = chosen or list(COMMANDS.values())
    width = max(len(each.usage) for each in listed)
    lines = [f"{each.usage:<{width}}  {each.help}" for each in listed]
    ending = "In a chat, put / before a command; quit, exit or Ctrl-D leaves. Listings take --json."
    return "\n".join(lines if chosen else [USAGE, "", *lines, "", ending, KEYS])


@command("new")
def new(session: Session) -> str:
    """Start a fresh conversation."""
    session.nova.gate.open(Conversation())
    return "New conversation."


@command("retry")
def retry(session: Session) -> int:
    """Send the last message to the model again, past any trigger."""
    if not (last := next(filter(typed, reversed(session.nova.gate.conversation.messages)), None)):
        raise NovaError("There is no message to send again in this conversation.")
    return session.say(last.text, triggers=False)


@command("setup")
def setup(session: Session) -> int:
    """Choose a model, or paste a key."""
    from terminal import setup

    if not at_terminal():
        raise UsageError("setup needs a terminal. Without one, put GEMINI_API_KEY=... in .env.")
    return setup.choose(session)
