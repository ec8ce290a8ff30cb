"""What Nova has learnt about models: which are cooling down, and their quirks. All of it expires."""

import time
from contextlib import suppress

from core import files, home
from models.faults import Fault
from models.providers import Model

COOLING = "cooling"
BRIEF = 180.0
DAY = 86_400.0


def marks(model: Model) -> dict[str, float]:
    """`COOLING` and any quirks, each with the time at which it ends."""
    prefix = _prefix(model)
    return {key.removeprefix(prefix): end for key, end in _read().items() if key.startswith(prefix)}


def mark(model: Model, what: str, seconds: float) -> None:
    path = home.state("cache", "models.json")
    with suppress(OSError), files.locked(path):
        files.write_json(path, _read() | {_prefix(model) + what: time.time() + seconds})


def cool_down(model: Model, fault: Fault) -> None:
    if fault.kind == "daily":
        mark(model, COOLING, until_pacific_midnight(time.time()))
    elif fault.kind == "minute":
        mark(model, COOLING, min(fault.delay, DAY))
    elif fault.kind == "gone" and not model.self_hosted:
        mark(model, COOLING, DAY)
    elif fault.kind in ("gone", "internal", "busy", "down"):
        mark(model, COOLING, BRIEF)


def until_pacific_midnight(now: float) -> float:
    from datetime import datetime, timedelta, timezone, tzinfo
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    zone: tzinfo = timezone(timedelta(hours=-8))
    with suppress(ZoneInfoNotFoundError):  # minimal images ship no zone data
        zone = ZoneInfo("America/Los_Angeles")
    tomorrow = datetime.fromtimestamp(now, zone) + timedelta(days=1)
    return tomorrow.replace(hour=0, minute=0, second=0, microsecond=0).timestamp() - now


def _prefix(model: Model) -> str:
    # Another key or server has quotas and quirks of its own.
    return f"{model.name} {files.sha256(model.key + model.url)[:8]} "


def _read() -> dict[str, float]:
    stored, now = files.read_cache(home.state("cache", "models.json")), time.time()
    return {key: end for key, end in stored.items() if isinstance(end, float) and end > now}
