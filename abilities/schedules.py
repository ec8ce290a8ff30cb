"""Requests that run by the clock. They are stored in the home; the timers are made from that."""

import re
import time

import config
from core import files, home
from core.errors import NovaError
from core.events import Notice
from core.files import Json
from core.secrets import redact
from governor import cards
from governor.gate import Gate
from governor.tool import Tool, action
from models.providers import HOSTED, listed

SHAPE = {"schedules?": {str: {"when": str, "request": str}}}
RESULTS = {"unread": {str: [list]}}
LONGEST = 1000
MOST = 50
RESULTS_KEPT = 3  # for each schedule; its conversations hold all of them
TRIGGERS = (
    *("every morning", "every evening", "every night", "every day", "each day", "each morning", "every hour"),
    *("every week", "every month", "every weekday", "daily", "hourly", "weekly", "schedule", "remind me"),
    *(f"every {day}day" for day in ("mon", "tues", "wednes", "thurs", "fri", "satur", "sun")),
)


class Schedules:
    def __init__(self, gate: Gate) -> None:
        self.gate, self.emit = gate, gate.frontend.emit
        self.path, self._results = home.state("schedules.json"), home.state("results.json")

    def stored(self) -> Json:
        return dict(files.read_json(self.path, SHAPE).get("schedules", {}))

    def add(self, name: str, when: str, request: str) -> str:
        from abilities import timers

        if self.gate.conversation.timed:
            raise NovaError("This is the scheduled run itself. Carry out the request now.")
        name, request = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40], " ".join(request.split())
        if not (name and 0 < len(request) <= LONGEST and request.isprintable() and request[0] not in "-/"):
            raise NovaError(
                f"A schedule needs a name, and a message (not a command) of up to {LONGEST:,} characters."
            )
        if redact(request) != request:
            raise NovaError("That holds a key, and a timer's command line is public. Keep keys in .env.")
        times, stored = timers.parse(when := when.strip()), self.stored()
        if times.once and times.once <= (now := time.strftime("%Y-%m-%d %H:%M")):
            raise NovaError(f"{when} has passed; it is {now} now. Give a later time.")
        if len(stored) >= MOST:
            raise NovaError(
                f"There are {MOST} schedules, which is the limit. `schedule remove NAME` drops one."
            )
        rows = [("Purpose", request), ("When", f"{times.words} ({time.strftime('%Z')})")]
        rows += [("Effects", "it runs unattended with approved tools; anything else waits in the inbox")]
        rows += [("Replaces", stored[name]["request"])] if name in stored else []
        self.gate.ask(cards.plain("schedule", name, f"Schedule: {name}", "Set it up?", rows, level="medium"))
        with files.updating(self.path, SHAPE) as document:
            document.setdefault("schedules", {})[name] = {"when": when, "request": request}
        self.gate.log("schedule", name, "user", "added", times.cron)
        if not self._install():
            self.emit(Notice(self._without_systemd({name: self.stored()[name]}), warning=True))
            return (
                f"{name} is saved but NOT running: there is no systemd, so it needs the crontab line above."
            )
        try:
            self.health()
        except NovaError as error:
            self.emit(Notice(str(error), warning=True))
        return f"Scheduled {name}: {times.words}. Results show when Nova next starts."

    def remove(self, name: str) -> str:
        with files.updating(self.path, SHAPE) as document:
            if not document.get("schedules", {}).pop(name, None):
                raise NovaError(f"There is no schedule {name!r}. `schedule` lists them.")
        self.gate.log("schedule", name, "user", "removed")
        self._install()
        return f"Removed {name}. If you put it in a crontab, remove its line too."

    def catch_up(self) -> None:
        """At the start of a chat: show what has run, and make the timers again if the home has moved."""
        if files.read_cache(self._results, RESULTS).get("unread"):
            with files.updating(self._results) as document:
                for name, results in document["unread"].items():
                    for when, ok, text in results:
                        self.emit(Notice(f"{name}, {when[:10]} {when[11:16]}: {text}", warning=not ok))
                document["unread"] = {}
        if self.path.exists() and not self._install():
            self.emit(
                Notice("There is no systemd here to run your schedules. /doctor gives lines for crontab.")
            )

    def report(self, name: str, ok: bool, text: str) -> None:
        with files.locked(self._results):
            unread = files.read_cache(self._results, RESULTS).get("unread", {})
            unread[name] = [*unread.get(name, []), [home.now(), ok, redact(text)[:4000]]][-RESULTS_KEPT:]
            files.write_json(self._results, {"unread": unread})

    def health(self) -> str:
        """What timers need in order to run after the SSH logout."""
        from abilities import timers

        stored, problems = self.stored(), []
        if not timers.available():
            problems.append(self._without_systemd(stored))
        else:
            self._install()  # a home that has just moved has no timers yet
            if idle := " ".join(timers.unit(name) for name in stored if not timers.active(name)):
                problems.append(f"Not every timer is running. Run: systemctl --user enable --now {idle}")
            if not timers.lingers():
                problems.append("Timers stop when you log out. Run: sudo loginctl enable-linger $USER")
        for name in _model_variables():
            if config.env(name) and not config.dotenv.get(name):
                problems.append(f"A timer cannot see your shell's {name}. Put it in {config.HOME / '.env'}.")
        if problems and stored:
            raise NovaError("\n".join(problems))
        if problems:
            return " ".join(["none yet. Before you add one:", *problems])
        return f"{len(stored)} running" if stored else "none yet"

    def actions(self) -> list[Tool]:
        tool = action(
            self.add,
            "schedule",
            "Have a request carried out regularly, or once at a later time.",
            *TRIGGERS,
            name="string one or two words",
            when="string five cron fields, or YYYY-MM-DD HH:MM",
            request="string what to do then, without the timing",
        )
        return [tool]

    def _install(self) -> bool:
        from abilities import timers

        each = (timers.units(name, **entry) for name, entry in self.stored().items())
        return timers.install({name: text for units in each for name, text in units.items()})

    def _without_systemd(self, schedules: Json) -> str:
        from abilities import timers

        lines = [timers.crontab_line(name, **entry) for name, entry in schedules.items()]
        advice = [" Add this with `crontab -e`:", *lines] if lines else []
        return "There is no systemd for this user, so no timer can run." + "\n".join(advice)


def _model_variables() -> list[str]:
    """The address counts too: without it, a timer would send its message and key to the provider's own."""
    names = ["NOVA_CHAT_MODEL"]
    for model in listed(config.CHAT_MODEL):
        if model.provider in HOSTED:
            names += [model.key_name, HOSTED[model.provider][1]]
        elif model.provider == "ollama":
            names.append("OLLAMA_HOST")
    return list(dict.fromkeys(names))
