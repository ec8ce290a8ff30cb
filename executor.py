"""Runs one tool call: through the gate, in a confined subprocess, under a timeout."""

from contextlib import closing, suppress
from dataclasses import dataclass, field

import config
from core import files, home
from core.errors import NovaError, Refused, Unavailable, explain
from core.events import Notice, Status
from core.files import Json
from core.secrets import redact
from governor import consent, effects, packages, schema
from governor.gate import Gate
from governor.tool import FAILED, OFFLINE, PASSED, UNCHECKED, Draft, Tool
from sandbox.grants import Grants
from sandbox.jail import Jail, Stopped

FAILURES_KEPT = 5
MISSING_CHECKS = {
    "missing": "it has no check()",
    "offline": "its check() never calls run()",
    "vacuous": "its check() also passes when run() returns rubbish",
}


@dataclass
class Result:
    ok: bool
    text: str
    outcome: str = "ok"
    denials: list[str] = field(default_factory=list)
    changed: bool = False  # it may have written or sent something

    @property
    def declined(self) -> bool:
        return self.outcome == "none"


class Executor:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.emit = gate.frontend.emit
        self._spare: Jail | None = None
        self.problem: str | None = None

    def call(self, tool: Tool, arguments: Json | None, draft: Draft | None = None) -> Result:
        """Check the arguments, get what consent is missing, and run the very source that was approved."""
        if arguments is None:
            self._admit(tool, None, draft)
            return Result(True, f"{tool.name} is approved.")
        arguments = schema.validate(tool.parameters, arguments)
        if tool.action:
            return Result(True, tool.action(**arguments), changed=bool(tool.server))
        plan = self._admit(tool, arguments, draft)
        self.emit(Status(f"running {tool.name}"))
        outcome = "interrupted"
        try:
            result = self._run(tool, plan.arguments, plan.grants)
            outcome = "ok" if result.ok else "denied" if result.denials else "failed"
            if result.declined and any("{" in trigger for trigger in tool.triggers):
                result.ok, result.text = False, f"{tool.name} declined: it cannot handle that input."
                outcome = ""
        finally:
            if outcome:
                self._record(tool, outcome)
        result.changed = result.ok and tool.effects.acts
        if not (result.declined or (tool.bundled and tool.effects.pure)):
            self.gate.conversation.mark_foreign()
        if outcome in ("denied", "failed") and not tool.bundled:
            self._offer_repair(tool, arguments, result)
        return result

    def _admit(self, tool: Tool, arguments: Json | None, draft: Draft | None) -> consent.Plan:
        confined = self.confined
        if tool.name == "shell":
            self.require_sandbox("shell")
        if not draft and not self.gate.approvals.approved(tool, confined):
            draft = Draft(tool, "bundled" if tool.bundled else "user")
        if draft and not draft.check:
            self.examine(draft)
        return self.gate.admit(tool, arguments, draft, confined)

    def require_sandbox(self, what: str) -> None:
        if not self.confined:
            raise Refused(f"{what} is off without the sandbox: {self.problem}")

    def run_for_action(self, tool: Tool, arguments: Json, grants: Grants) -> str:
        """Run code whose card an action has already shown."""
        self.require_sandbox(tool.name)
        self.emit(Status(f"running {tool.name}"))
        result = self._run(tool, arguments, grants)
        self._record(tool, "ok" if result.ok else "failed")
        self.gate.conversation.mark_foreign()
        if not result.ok:
            raise NovaError(_plain_error(result.text))
        return result.text

    def examine(self, draft: Draft) -> None:
        """Get a draft's packages and run its check."""
        if draft.tool.requires:
            self.gate.provide_packages(draft)
        draft.check, draft.problem = self.check(draft.tool, draft.pins)

    def check(self, tool: Tool, pins: list[str]) -> tuple[str, str]:
        """Run check() with no permissions at all. Returns the verdict and what stands behind it."""
        if not self.confined:
            return UNCHECKED, "no check runs without the sandbox"
        self.emit(Status(f"checking {tool.name}"))
        grants = Grants(
            hidden=consent.nova_paths(), packages=packages.folder(tool.name, pins) if pins else None
        )
        with closing(Jail(grants, check=True)) as jail:
            result = _work(jail, tool, {}, config.TOOL_TIMEOUT if not tool.timeout else min(tool.timeout, 60))
        if result.outcome == "offline" and tool.effects.needs_the_world:
            return OFFLINE, ""
        if result.outcome in MISSING_CHECKS:
            return UNCHECKED, MISSING_CHECKS[result.outcome]
        if result.outcome == "ok":
            return PASSED, ""
        verdict = FAILED if tool.has_check or result.outcome == "error" else UNCHECKED
        return verdict, _with_denials(result).text

    @property
    def confined(self) -> bool:
        """Whether the sandbox works here. The worker that finds out serves the next plain call."""
        if self.problem is None:
            try:
                # Out of its place meanwhile: after Ctrl-C, its greeting may be half read.
                jail, self._spare = self._spare or Jail(Grants(hidden=consent.nova_paths())), None
                jail.wait_until_ready()
                self._spare, self.problem = jail, ""
            except (Unavailable, OSError) as error:
                self.problem = explain(error)
                self.emit(Notice(f"Tools cannot be confined: {self.problem}", warning=True))
        return not self.problem

    def warm(self) -> None:
        """Start a worker ahead of the next call that has no effects."""
        if not self._spare and not self.problem:
            with suppress(NovaError, OSError):
                self._spare = Jail(Grants(hidden=consent.nova_paths()), preload=True)

    def close(self) -> None:
        if self._spare:
            self._spare.close()
        self._spare = None

    def _jail(self, grants: Grants) -> Jail:
        if grants.empty and self._spare:
            jail, self._spare = self._spare, None
            if jail.alive:
                jail.grants = grants
                return jail
            jail.close()
        return Jail(grants, self.confined)

    def _run(self, tool: Tool, arguments: Json, grants: Grants) -> Result:
        with closing(self._jail(grants)) as jail:
            moved = {} if jail.confined else _point_at_stand_ins(tool, arguments, jail)
            result = _work(jail, tool, arguments, tool.timeout or config.TOOL_TIMEOUT)
            result.denials += [f"writing {path}" for path in jail.staging.strays(jail.mounts.places)[:5]]
            if result.ok and not result.denials:
                jail.staging.commit(tool.name)
        if tool.bundled and not result.ok:  # its errors are written for people, who need no line of its code
            result.text = _plain_error(result.text)
        for stand_in, target in moved.items():
            result.text = result.text.replace(stand_in, target)
        return _with_denials(result)

    def _record(self, tool: Tool, outcome: str) -> None:
        self.gate.log("run", tool.name, "nova", outcome, tool.sha256[:12])

    def _offer_repair(self, tool: Tool, arguments: Json, result: Result) -> None:
        with (
            suppress(OSError, NovaError),
            files.updating(home.state("failures", f"{tool.name}.json")) as record,
        ):
            earlier = record.get("failures", []) if record.get("sha256") == tool.sha256 else []
            failure = f"run(**{redact(repr(arguments))[:400]}) failed: {result.text[:800]}"
            record |= {"sha256": tool.sha256, "failures": [*earlier, failure][-FAILURES_KEPT:]}
        remedy = "declare what was denied" if result.denials else "repair it"
        self.emit(Notice(f"`/improve {tool.name}` has the builder {remedy}."))


def _work(jail: Jail, tool: Tool, arguments: Json, timeout: float) -> Result:
    jail.wait_until_ready()
    proxy = None
    if jail.listener:
        from sandbox.proxy import Proxy

        proxy = Proxy(jail.listener, jail.grants.hosts)
    called_by = "trigger" if tool.triggered else "name"
    try:
        outcome, denials, text = jail.work(
            timeout, source=tool.source, arguments=arguments, called_by=called_by
        )
    except Stopped as error:
        outcome, denials, text = "stopped", [], str(error)
    except (SyntaxError, RecursionError, MemoryError) as error:  # what parses may still not compile
        outcome, denials, text = "error", [], f"{type(error).__name__}: {error}"
    finally:
        if proxy:
            proxy.close()
    denials += proxy.denials if proxy else []
    # A tool that swallows a denial and returns something has still not done its job.
    ok = outcome in ("ok", "none") and not denials
    return Result(ok, redact(text) or "Done; the tool gave no output.", outcome, denials)


def _plain_error(text: str) -> str:
    return text.removeprefix("ValueError: ").rpartition("\nat line ")[0] or text


def _with_denials(result: Result) -> Result:
    if result.denials:
        denied = redact("; ".join(denial[:200] for denial in dict.fromkeys(result.denials)))
        result.ok = False
        result.text = f"Nova denied {denied}: this call had no grant for that.\n{result.text}"
    return result


def _point_at_stand_ins(tool: Tool, arguments: Json, jail: Jail) -> dict[str, str]:
    """With no sandbox to mount a stand-in at the target's place, the tool is given the stand-in's path."""
    copies = {str(target): str(copy) for target, copy in jail.staging.copies.items()}
    for name in effects.parameters(tool.effects.write):
        if isinstance(arguments.get(name), str):
            arguments[name] = copies.get(arguments[name], arguments[name])
    return {copy: target for target, copy in copies.items()}
