"""A schedule as systemd and cron want it written. They do the timing; Nova has no scheduler."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import config
from core import files
from core.errors import NovaError

DAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
MOST_AN_HOUR = 12
FORMS = (
    'Give five cron fields, as in "0 8 * * *" or "30 17 * * 1-5", '
    'or one local time on the 24-hour clock, as in "2030-01-31 08:00".'
)


class When(NamedTuple):
    calendars: list[str]  # for OnCalendar
    cron: str
    words: str
    once: str = ""  # the time of a schedule that runs only once


def parse(when: str) -> When:
    try:
        if re.match(r"\d{4}-", when):
            once = time.strptime(re.sub(r"(?<=:\d\d):00$", "", when.replace("T", " ")), "%Y-%m-%d %H:%M")
            text = time.strftime("%Y-%m-%d %H:%M", once)
            cron = f"{once.tm_min} {once.tm_hour} {once.tm_mday} {once.tm_mon} *"
            return When([text], cron, f"once, at {text}", once=text)
        *fields, month, weekday = when.lower().split()
        fields += [_numbered(month, MONTHS), re.sub(r"(?<=[1-6]-)0\b", "7", _numbered(weekday, DAYS))]
        minutes, hours, dates, months, weekdays = (
            _values(f, *r) for f, r in zip(fields, RANGES, strict=True)
        )
    except ValueError:
        raise NovaError(f"{when[:60]!r} is not a time. {FORMS}") from None
    if not 0 < len(minutes) <= MOST_AN_HOUR:
        raise NovaError(f"A schedule runs at most {MOST_AN_HOUR} times an hour. Choose a longer interval.")
    if dates and months and not weekdays and all(dates[0] > LONGEST_MONTHS[month - 1] for month in months):
        raise NovaError(
            f"{when[:60]!r} would never run: that month has no day {dates[0]}. Choose another day."
        )
    clock = f"{_listed(hours)}:{_listed(minutes)}"
    days = ",".join(dict.fromkeys(DAYS[day] for day in weekdays))
    # Given both a weekday and a date, cron runs on either.
    calendars = [f"{days} *-{_listed(months)}-* {clock}"] * bool(days)
    calendars += [f"*-{_listed(months)}-{_listed(dates)} {clock}"] * bool(dates or not days)
    times = ", ".join(f"{hour:02}:{minute:02}" for hour in hours for minute in minutes)
    on = " and ".join(filter(None, [days, f"day {_listed(dates)} of the month" * bool(dates)]))
    words = f"at {times}" if hours else f"every hour at minute {_listed(minutes)}"
    words += (f" on {on}" if on else ", every day") + f" in month {_listed(months)}" * bool(months)
    if dates and weekdays:  # cron would want both, and not either, if one of them began with *
        fields[2], fields[4] = ",".join(map(str, dates)), ",".join(map(str, weekdays))
    return When(calendars, " ".join(fields), words)


def _numbered(field: str, names: tuple[str, ...]) -> str:
    return re.sub("[a-z]+", lambda name: str(names.index(name[0].title())), field)


def _values(field: str, low: int, high: int) -> list[int]:
    """Empty for every value."""
    values: set[int] = set()
    for part in field.split(","):
        if not (match := re.fullmatch(r"(?:\*|(\d\d?)(?:-(\d\d?))?)(?:/(\d\d?))?", part, re.ASCII)):
            raise ValueError(part)
        first = int(match[1] or low)
        last = int(match[2] or (high if match[3] or not match[1] else first))
        if not low <= first <= last <= high:
            raise ValueError(part)
        values |= set(range(first, last + 1, int(match[3] or 1)))
    return [] if field == "*" else sorted(values)


def _listed(values: list[int]) -> str:
    return ",".join(f"{value:02}" for value in values) or "*"


def command(name: str, request: str) -> list[str]:
    run = config.CODE / "run"
    nova = [str(run)] if run.exists() else [sys.executable, str(config.CODE / "agent.py")]
    # Without the choice of Python that made .venv, ./run would make it again with another.
    python = [f"PYTHON={os.environ['PYTHON']}"] if run.exists() and os.environ.get("PYTHON") else []
    return ["env", f"NOVA_HOME={config.HOME}", f"NOVA_SCHEDULE={name}", *python, *nova, "-p", request]


def crontab_line(name: str, when: str, request: str) -> str:
    # To cron a bare % is a new line. It is escaped outside the quotes, where the shell drops the backslash too.
    words = ("\\%".join(map(shlex.quote, word.split("%"))) for word in command(name, request))
    times = parse(when)
    year = f"[ $(date +\\%Y) = {times.once[:4]} ] && " if times.once else ""  # cron knows no years
    return f"{times.cron} {year}{' '.join(words)} >/dev/null 2>&1"


def units(name: str, when: str, request: str) -> dict[str, str]:
    escaped = (
        re.sub(r"[%$]", r"\g<0>\g<0>", re.sub(r'["\\]', r"\\\g<0>", word)) for word in command(name, request)
    )
    head = f"[Unit]\nDescription=Nova: {name}\n"
    service = [
        f"{head}ConditionPathIsDirectory={str(config.HOME).replace('%', '%%')}\n",
        "[Service]\nType=oneshot\nTimeoutStartSec=1h\nSuccessExitStatus=3",
        "ExecStart=" + " ".join(f'"{word}"' if word != "-p" else word for word in escaped),
    ]
    timer = [head, "[Timer]", *(f"OnCalendar={each}" for each in parse(when).calendars), "Persistent=true"]
    timer += ["AccuracySec=1s", "\n[Install]\nWantedBy=timers.target"]
    return {
        unit(name, kind): "\n".join(lines) + "\n" for kind, lines in (("service", service), ("timer", timer))
    }


def install(wanted: dict[str, str]) -> bool:
    """Make this home's units exactly `wanted`. False if there is no systemd to take them."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    present = {path.name: files.read_text(path) for path in folder.glob(f"{_prefix()}*")}
    if present == wanted:
        return True
    if not available():
        return False
    for name in sorted(present.keys() - wanted.keys(), reverse=True):  # each timer before its service
        systemctl("disable", "--now", name)
        (folder / name).unlink(missing_ok=True)
    changed = [name for name in wanted if wanted[name] != present.get(name)]
    for name in changed:
        files.write(folder / name, wanted[name], 0o600)
    timers = [name for name in changed if name.endswith(".timer")]
    steps = [("daemon-reload",), *((verb, name) for name in timers for verb in ("enable", "restart"))]
    if all(systemctl(*step) for step in steps):
        return True
    for name in changed:  # so that the next start tries again
        (folder / name).unlink()
    return False


def available() -> bool:
    return systemctl("show-environment")


def unit(name: str, kind: str = "timer") -> str:
    return f"{_prefix()}{name}.{kind}"


def active(name: str) -> bool:
    return systemctl("is-active", unit(name))


def lingers() -> bool:
    return _output("loginctl", "show-user", str(os.getuid()), "--property=Linger") == "Linger=yes"


def systemctl(*words: str) -> bool:
    return _output("systemctl", "--user", *words) is not None


def _output(*words: str) -> str | None:
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()


def _prefix() -> str:
    """Two homes on one machine keep their timers apart."""
    return f"nova-{files.sha256(str(config.HOME))[:6]}-"
