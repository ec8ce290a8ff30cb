"""`doctor`: each check returns what it found, or raises an error that names the fix."""

import shutil
from collections.abc import Callable
from functools import partial

import config
from conversation import persona
from core import files, home, undo
from core.errors import NovaError, explain
from core.events import Status
from governor import ledger
from models.chain import Chain
from models.types import Message, Request
from terminal.commands.table import Listing, command
from terminal.session import Session

LEAST_FREE = 200 * 2**20


@command("doctor")
def doctor(session: Session) -> Listing:
    """Check key, models, sandbox, home and disk. It makes one small request to each role's model."""
    checks: dict[str, Callable[[Session], str]] = {
        "key": _key,
        "chat": partial(_model, config.CHAT_MODEL),
        "builder": partial(_model, config.BUILDER_MODEL),
        "sandbox": _sandbox,
        "home": _home,
        "disk": _disk,
        "schedules": lambda session: session.nova.schedules.health(),
    }
    rows = []
    for name, check in checks.items():
        session.frontend.emit(Status(f"checking: {name}"))
        try:
            ok, text = True, check(session)
        except (NovaError, OSError) as error:
            ok, text = False, explain(error)
        rows.append({"check": name, "ok": ok, "result": "ok" if ok else "FAILED", "text": text})
    return Listing(rows, ("check", "result", "text"), "", status=int(not all(row["ok"] for row in rows)))


def _key(session: Session) -> str:
    models = session.nova.models.listed
    if not session.nova.models.ready():
        steps = ", or ".join(dict.fromkeys(model.lacks() for model in models))
        raise NovaError(f"No chat model can be asked. Run `setup`, or {steps}.")
    names = dict.fromkeys(model.key_name for model in models if model.key)
    return f"{', '.join(names)} is set" if names else "none is needed"


def _model(names: str, session: Session) -> str:
    reply = Chain(names, session.frontend.emit, "doctor").complete(Request("", [Message("user", "Say OK.")]))
    return f"{reply.message.model} answers"


def _sandbox(session: Session) -> str:
    nova = session.nova
    if not nova.executor.confined:
        raise NovaError(nova.executor.problem or "")
    verdict, why = nova.executor.check(nova.registry.get("calculator"), [])
    if why:
        raise NovaError(f"The calculator's check is {verdict} in the sandbox: {why} See docs/safety.md.")
    return "bubblewrap confines tools"


def _home(session: Session) -> str:
    for folder in (config.HOME, home.state(), home.workspace()):
        files.write(probe := folder / ".nova-doctor.tmp", "")
        probe.unlink()
    for name in persona.FILES:
        persona.read(name)
    session.nova.gate.approvals.section("tools")
    files.read_json(home.state("undo.json"), undo.SHAPE)
    if problem := ledger.verify()[1]:
        raise NovaError(f"The ledger is not intact. {problem} Compare .nova/ledger.jsonl with a backup.")
    return f"{config.HOME} (facts: {len(session.nova.memory.document.facts)})"


def _disk(session: Session) -> str:
    free = shutil.disk_usage(config.HOME).free
    if free < LEAST_FREE:
        raise NovaError(f"Only {free // 2**20} MiB are free. Make room; .nova/cache can be deleted.")
    return f"{free / 2**30:.1f} GiB free"
