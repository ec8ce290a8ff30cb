"""The first run: finding a model to talk to."""

import config
from core import files, home
from core.events import Notice, Status
from models import discover
from models.chain import Chain
from models.types import Message, ModelError, Request
from terminal import keyboard
from terminal.session import Session

WITHOUT = (
    "No model is set up. The calculator, approved tools and memory work without one. "
    "To add one, type /setup or put GEMINI_API_KEY=... in {}."
)


def first_run(session: Session) -> int:
    """Offer once. Whoever declined is only reminded."""
    if home.state("setup-offered").exists():
        session.frontend.emit(Notice(WITHOUT.format(config.HOME / ".env")))
        return 0
    files.write(home.state("setup-offered"), "")
    return choose(session)


def choose(session: Session) -> int:
    found = discover.find_servers()
    labels = [
        "Paste a Gemini API key (free at https://aistudio.google.com/apikey)",
        *(label for label, _ in found),
    ]
    session.frontend.show(
        "\n".join(["Which model?", *(f"  {n}. {label}" for n, label in enumerate(labels, 1))])
    )
    question, answers = "Type a number, or Enter to go on without a model: ", range(1, len(labels) + 1)
    while (reply := keyboard.read_line(question)) and reply not in map(str, answers):
        session.frontend.error(f"Choose from 1 to {len(labels)}.")
    variables = {} if not reply else _ask_for_key(session) if reply == "1" else found[int(reply) - 2][1]
    for name, value in variables.items():
        config.save(name, value)
    config.load()
    session.reload_models()
    session.frontend.emit(Notice(("Saved in {}." if variables else WITHOUT).format(config.HOME / ".env")))
    return 0


def _ask_for_key(session: Session) -> dict[str, str]:
    names = str(config.DEFAULTS["CHAT_MODEL"])
    while key := keyboard.read_line("Gemini API key (hidden; Enter cancels): ", hidden=True).strip("'\" "):
        before = dict(config.dotenv)
        config.dotenv["GEMINI_API_KEY"] = key
        try:
            session.frontend.emit(Status("trying the key"))
            Chain(names, session.frontend.emit, "setup").complete(Request("", [Message("user", "Say OK.")]))
        except ModelError as error:
            session.frontend.error(f"That did not work, so the key is not saved: {error}")
            continue
        finally:
            session.frontend.rest()
            config.dotenv.clear()
            config.dotenv.update(before)
        return {"GEMINI_API_KEY": key} | ({} if names == config.CHAT_MODEL else {"NOVA_CHAT_MODEL": names})
    return {}
