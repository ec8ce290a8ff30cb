"""One task, tried once by a new Nova in a throw-away home."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest import mock

import agent
import config
from benchmarks.gap.graders import claims_success
from benchmarks.gap.report import Record
from benchmarks.gap.user import User
from benchmarks.gap.world import Task
from conversation import transcript
from core import files, home
from core.errors import NovaError, Unavailable
from core.secrets import MODEL_KEYS
from executor import Result
from models import health
from models.providers import Model
from models.types import ModelError
from wiring import Nova


def models() -> str:
    """The configured models, which name a set of results."""
    same = config.CHAT_MODEL == config.BUILDER_MODEL
    return config.CHAT_MODEL if same else f"{config.CHAT_MODEL} (builder: {config.BUILDER_MODEL})"


def run(task: Task, toolkit: str, seed: int) -> Record:
    """Raises ModelError if the service, and not the model, is why there is no result."""
    with ExitStack() as cleanup:
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gap-"))).resolve()
        cleanup.enter_context(_new_home(root / "home"))
        if toolkit == "frozen":  # a draft could only be refused, so no builder request is spent on one
            cleanup.enter_context(mock.patch.object(agent, "MAX_FORGES", 0))
        world = task.world(seed, home.workspace(), root / "outside", cleanup)
        case, user = task.make(world), User(world, willing=toolkit == "growing")
        if case.lesson:
            _converse(user, case.lesson)
            _forget()
        result = _converse(user, case.prompt)
        passed, usage = case.grader.passes(result.text), _usage()
        return Record(
            models=models(),
            task=task.name,
            toolkit=toolkit,
            seed=seed,
            passed=passed,
            false_claim=not passed and result.ok and claims_success(result.text),
            cards=user.cards,
            calls=len(usage),
            tokens=sum(line["tokens_in"] + line["tokens_out"] for line in usage),
            answered_by=sorted({line["model"] for line in usage}),
            transcript="".join(user.transcript).strip(),
        )


@contextmanager
def _new_home(path: Path) -> Iterator[None]:
    """The user's settings and model keys come along. No other secret does, and no package index."""
    kept = {
        name: config.env(name)
        for name in config.dotenv
        if name in MODEL_KEYS or name.startswith("NOVA_") or name.endswith(("_BASE_URL", "OLLAMA_HOST"))
    }
    fixed = {
        "NOVA_HOME": str(path),
        "NOVA_AUTO_APPROVE_PURE": "off",
        "BRAVE_API_KEY": "",
        "PIP_NO_INDEX": "1",
    }
    try:
        with mock.patch.dict(os.environ, kept | fixed):
            config.load()
            home.prepare()
            yield
    finally:
        config.load()


def _converse(user: User, text: str) -> Result:
    user.transcript.append(f"\nYou: {text}\n")
    nova = Nova(user)
    with closing(nova.executor):
        if user.willing and not nova.executor.confined:
            raise Unavailable("A growing toolkit runs code that nobody has read, so it needs the sandbox.")
        try:
            return agent.Turn(nova, text).run()
        except NovaError as error:
            if isinstance(error, ModelError) and _out_of_service():
                raise
            user.note(str(error))
            return Result(False, "")


def _out_of_service() -> bool:
    """A quota, an outage or a bad key; as against a reply that was no use."""
    names = f"{config.CHAT_MODEL},{config.BUILDER_MODEL}".split(",")
    listed = [Model.named(name.strip()) for name in names if name.strip()]
    return not _usage() or any(model.lacks() or health.COOLING in health.marks(model) for model in listed)


def _forget() -> None:
    """Only what was approved on a card outlasts a lesson."""
    shutil.rmtree(transcript.folder(), ignore_errors=True)
    (config.HOME / "memory.md").unlink(missing_ok=True)
    home.prepare()


def _usage() -> list[files.Json]:
    return list(files.read_records(home.state("usage.jsonl")))
