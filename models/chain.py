"""A list of models in order of fallback: whom to ask, when to retry, and when to wait."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import config
from core.events import Event, Notice, Status, Text
from core.secrets import redact
from models import attempt, health, providers, usage
from models.attempt import NO_THINKING, TEXT, UNSIGNED
from models.faults import Fault
from models.providers import LARGE, Model
from models.types import ModelError, NoModel, Reply, Request

SHORT_WAIT = 5.0
"""A per-minute quota that frees within this many seconds is worth more than the next model."""

RETRY_PAUSE = 0.5
MAX_WAITS = 2


class Chain:
    """Use one instance in one thread at a time. Instances share only the files in `.nova/`."""

    def __init__(self, names: str, emit: Callable[[Event], None], purpose: str = "chat") -> None:
        self.listed = providers.listed(names)
        self.purpose = purpose
        self._emit = emit
        self._mid_text = False

    def ready(self) -> bool:
        return providers.ready(self.listed)

    def self_hosted(self) -> bool:
        return any(model.self_hosted for model in self._in_order()[:1])

    def input_limit(self) -> int:
        """The most input tokens that the model next in line takes, leaving room for its reply."""
        return next((model.input_limit for model in self._in_order() or self.listed), LARGE)

    def as_sent(self, request: Request) -> Request:
        """The request as the model next in line would get it."""
        models = self._in_order() or self.listed
        return attempt.prepare(models[0], request, _quirks(models[0])) if models else request

    def warm(self) -> None:
        """Do the slow parts of a first request, short of the network."""
        for model in self._in_order()[:1]:
            with suppress(Exception):  # the request itself will meet the same failure, and explain it
                attempt.warm(model)

    def complete(self, request: Request, stream: bool = False) -> Reply:
        """The first usable reply. With `stream`, its text is emitted as it arrives."""
        if not (queue := self._in_order()):
            steps = ", or ".join(dict.fromkeys(model.lacks() for model in self.listed))
            other = "name another in NOVA_CHAT_MODEL, such as ollama:gemma3:4b"
            raise NoModel(redact(f"No model is set up. To add one, {steps}{steps and ', or '}{other}."))
        self._mid_text = False
        failed: dict[Model, Fault] = {}
        frees_at: dict[Model, float] = {}
        patience, waits = config.QUOTA_WAIT, 0
        while queue:
            model = queue.pop(0)
            try:
                return self._ask(model, request, stream)
            except Fault as caught:
                fault = failed[model] = caught
            health.cool_down(model, fault)
            if fault.kind == "blocked":
                break
            if fault.kind == "account":
                queue = [other for other in queue if other.provider != model.provider]
            if fault.kind == "minute":
                frees_at[model] = time.monotonic() + fault.delay
            if queue:
                self._notice(f"{model.name} {fault.cause}. Trying {queue[0].name}.")
            elif frees_at and waits < MAX_WAITS:
                model = min(frees_at, key=frees_at.__getitem__)
                if (delay := max(0, frees_at.pop(model) - time.monotonic())) <= patience:
                    self._wait(model, failed[model], delay)
                    queue, patience, waits = [model], patience - delay, waits + 1
        causes = "; ".join(f"{model.name} {fault.cause}" for model, fault in failed.items())
        advice = " ".join(dict.fromkeys(fault.advice for fault in failed.values()))
        raise ModelError(redact(f"{causes}. {advice}"))

    def _in_order(self) -> list[Model]:
        """A model that is cooling down goes last rather than out: it may be the only one left."""
        usable = [model for model in self.listed if not model.lacks()]
        return sorted(usable, key=lambda model: health.marks(model).get(health.COOLING, 0))

    def _ask(self, model: Model, request: Request, stream: bool) -> Reply:
        """Ask one model: again for each quirk that might help, and once more for a passing fault."""
        quirks = _quirks(model)
        learnt: dict[str, float] = {}
        retried = False
        while True:
            try:
                reply = attempt.run(model, request, quirks, self._forward, stream)
                break
            except Fault as fault:
                if quirk := _remedy(model, request, fault, quirks, retried):
                    quirks.add(quirk)
                    # Only a refusal in so many words is believed for long: a 500 may have been chance.
                    learnt[quirk] = 7 * health.DAY if fault.kind in ("thinking", "tools") else health.BRIEF
                    retried |= fault.kind == "internal"
                elif retried or not _passing(fault):
                    raise
                else:
                    retried = True
                if fault.kind == "minute":
                    self._wait(model, fault, fault.delay)
                elif self._mid_text or _passing(fault):
                    self._notice(f"{model.name} {fault.cause}. Trying again.")
                    time.sleep(RETRY_PAUSE if fault.kind in ("internal", "busy") else 0)
        for what, seconds in (learnt | ({health.COOLING: 0} if health.COOLING in quirks else {})).items():
            health.mark(model, what, seconds)
        usage.record(reply, self.purpose)
        return reply

    def _forward(self, event: Event) -> None:
        self._mid_text |= isinstance(event, Text)
        self._emit(event)

    def _notice(self, text: str) -> None:
        self._mid_text = False
        self._emit(Notice(redact(text)))

    def _wait(self, model: Model, fault: Fault, seconds: float) -> None:
        self._notice(f"{model.name} {fault.cause}. Waiting {math.ceil(seconds)} s.")
        self._emit(Status(f"Waiting for {model.name}'s quota"))
        time.sleep(seconds)
        self._emit(Status(f"Asking {model.name}"))


def _quirks(model: Model) -> set[str]:
    marks = set(health.marks(model))
    needs_text = TEXT in marks or model.provider == "local"
    as_text = config.TOOL_PROTOCOL == "text" or (config.TOOL_PROTOCOL == "auto" and needs_text)
    return marks | {TEXT} if as_text else marks - {TEXT}


def _passing(fault: Fault) -> bool:
    if fault.kind == "minute":
        return fault.delay <= min(SHORT_WAIT, config.QUOTA_WAIT)
    return fault.kind in ("internal", "busy", "empty", "malformed")


def _remedy(model: Model, request: Request, fault: Fault, quirks: set[str], retried: bool) -> str:
    """A way of asking that is still untried and may get past this fault; empty if there is none."""
    text = [TEXT] if config.TOOL_PROTOCOL == "auto" and attempt.uses_tools(request) else []
    remedies = {
        "thinking": [NO_THINKING],
        "tools": text,
        "signature": [UNSIGNED, *text],
        "malformed": text if retried else [],
        # Gemma is known to refuse thinking settings and tools without saying so.
        "refused": [NO_THINKING] if model.gemma else [],
        "internal": [NO_THINKING, *text] if model.gemma else [],
    }
    return next((quirk for quirk in remedies.get(fault.kind, []) if quirk not in quirks), "")
