"""The results file, one JSON line a trial, and the table made from it."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

COLUMNS = ("Tasks", "Toolkit", "Passed", "False claims", "Cards", "Model calls", "Tokens")


@dataclass(frozen=True)
class Record:
    models: str
    task: str
    toolkit: str
    seed: int
    passed: bool
    false_claim: bool
    cards: int
    calls: int
    tokens: int
    answered_by: list[str]
    transcript: str


def load(path: Path) -> list[Record]:
    records = []
    for line in path.read_text().splitlines() if path.exists() else []:
        with suppress(ValueError):  # a line that was cut short is a trial to do again
            records.append(Record(**json.loads(line)))
    return records


def append(path: Path, record: Record) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torn = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("a") as file:
        file.write("\n" * torn + json.dumps(asdict(record)) + "\n")


def tables(records: list[Record]) -> str:
    """One Markdown table for each choice of models."""
    names = dict.fromkeys(record.models for record in records)
    return "\n\n".join(_table(name, [each for each in records if each.models == name]) for name in names)


def _table(models: str, records: list[Record]) -> str:
    groups = defaultdict(list)
    for record in records:
        groups[record.task.partition("/")[0], record.toolkit].append(record)
    if len({group for group, _ in groups}) > 1:
        for record in records:
            groups["all", record.toolkit].append(record)
    rows = [COLUMNS, ("---",) * len(COLUMNS), *((*key, *_figures(each)) for key, each in groups.items())]
    answered = ", ".join(sorted({name for record in records for name in record.answered_by})) or "no model"
    heading = f"{models}; answered by {answered}. Cards, calls and tokens are means for a task.\n"
    return "\n".join([heading, *(f"| {' | '.join(row)} |" for row in rows)])


def _figures(records: list[Record]) -> list[str]:
    passed = sum(record.passed for record in records)
    return [
        f"{passed} of {len(records)} ({passed / len(records):.0%})",
        str(sum(record.false_claim for record in records)),
        f"{mean(record.cards for record in records):.1f}",
        f"{mean(record.calls for record in records):.1f}",
        f"{mean(record.tokens for record in records):,.0f}",
    ]
