"""What each card says. The terminal decides how it looks."""

import json

from core.events import Card, Risk
from core.files import Json, sha256
from core.text import diff, shorten
from governor import risk
from governor.consent import Plan
from governor.tool import FAILED, Draft, Tool

LONGEST_ARGUMENT = 600
UNCONFINED = "NONE. This code would run unconfined, and could read your keys and all your files."


def for_call(
    tool: Tool, plan: Plan, arguments: Json | None, draft: Draft | None, old: str, confined: bool
) -> Card:
    """One card for everything that a call still needs. `old` is the version approved before."""
    doubts = _doubts(draft) if draft else []
    level = risk.rate(
        tool.effects,
        outside=plan.reads_outside or plan.writes_outside,
        grave=any(ask.grave for ask in plan.asks),
        doubts=len(doubts),
        confined=confined or tool.bundled,
    )
    rows = [("Purpose", tool.description), ("Risk", level)]
    body, syntax = "", "python"
    if draft:
        rows += _about(draft, confined) + doubts
        changes = diff(old, tool.source) if old else ""
        body, syntax = (changes, "diff") if changes else (tool.source, "python")
    rows += [("Asks to", ask.text) for ask in plan.asks]
    # What is sent away or executed is shown whole.
    whole = bool(tool.effects.network or tool.effects.programs)
    rows += [("Arguments", f"{name} = {_value(value, whole)}") for name, value in (arguments or {}).items()]
    title, question = f"{tool.name} asks for access", "Allow it?"
    if draft:
        title = f"{'Changed' if syntax == 'diff' else 'New'} tool: {tool.name}"
        question = f"{'Save' if draft.forged else 'Approve'}{'' if arguments is None else ' and run'} it?"
    reaches = tool.effects.programs or tool.effects.network or tool.effects.secrets
    unknown_writes = arguments is None and any(entry.startswith("{") for entry in tool.effects.write)
    fingerprint = tool.fingerprint(draft.pins if draft else [])
    return Card(
        kind="tool" if draft else "access",
        subject=tool.name,
        title=title,
        question=question,
        risk=level,
        rows=rows,
        body=body,
        syntax=syntax,
        binds=sha256(repr((fingerprint, tool.name, plan.asks, plan.arguments, confined))),
        always=", ".join(dict.fromkeys(ask.always for ask in plan.asks if ask.always)),
        revisable=bool(draft and not tool.bundled),
        bulk=level != "high" and not (reaches or plan.writes_outside or unknown_writes),
    )


def _about(draft: Draft, confined: bool) -> list[tuple[str, str]]:
    tool = draft.tool
    rows = [("Effects", line) for line in tool.effects.in_words()]
    if not confined and not tool.bundled:
        rows.append(("Sandbox", UNCONFINED))
    if tool.timeout:
        rows.append(("Time", f"may run for {tool.timeout:g} seconds"))
    if draft.pins:
        rows.append(("Packages", ", ".join(draft.pins)))
    why = f": {shorten(draft.problem, 300)}" if draft.problem else ""
    rows.append(("Check", draft.check + why))
    if slotted := [trigger for trigger in tool.triggers if "{" in trigger and not tool.effects.acts]:
        rows.append(("Runs on", ", ".join(f'"{trigger}"' for trigger in slotted)))
    return [*rows, ("Made by", draft.maker)]


def _doubts(draft: Draft) -> list[tuple[str, str]]:
    rows = [("Drops", assertion) for assertion in draft.dropped]
    rows += [("Scan", finding) for finding in risk.scan(draft.tool.source, draft.tool.effects)]
    rows += [("Reviewer", objection) for objection in draft.objections]
    return rows + [("Warning", "its own check fails")] * (draft.check == FAILED)


def _value(value: object, whole: bool) -> str:
    text = json.dumps(value, ensure_ascii=False)
    if whole or len(text) <= LONGEST_ARGUMENT:
        return text
    return f"{text[:LONGEST_ARGUMENT]}… and {len(text) - LONGEST_ARGUMENT:,} more characters"


def for_packages(tool: Tool, pins: list[str], how: str = "wheels only") -> Card:
    rows = [
        ("Purpose", tool.description),
        ("Needs", ", ".join(tool.requires)),
        ("Installs", ", ".join(pins)),
        ("How", f"{how}, into the tool's own folder; they run only when it does"),
    ]
    return plain("packages", tool.name, f"Packages for {tool.name}", "Install them?", rows, level="medium")


def plain(
    kind: str,
    subject: str,
    title: str,
    question: str,
    rows: list[tuple[str, str]],
    body: str = "",
    syntax: str = "diff",
    level: Risk = "low",
    covers: str = "",
) -> Card:
    """A card whose yes covers exactly what it shows, and the hash `covers` of what it cannot show."""
    binds = sha256(repr((kind, subject, rows, body, covers)))
    rows = [*rows[:1], ("Risk", level), *rows[1:]]
    return Card(kind, subject, title, question, level, rows, body, syntax, binds, bulk=level == "low")
