"""Noticing a model that makes one call, or a cycle of calls, again and again."""

import json
from collections import defaultdict

from core.errors import NovaError
from models.types import Call

NOT_AGAIN = "This was NOT run again, since the very same call has just been made. That one gave: "


class Repeats:
    def __init__(self) -> None:
        self.step = 0  # equal calls in one reply count as one round
        self._results: defaultdict[str, dict[int, str]] = defaultdict(dict)
        self._settled: dict[str, tuple[bool, str]] = {}
        self._changes: list[str] = []

    def earlier_result(self, call: Call) -> tuple[bool, str] | None:
        """The result to give in place of running the call again, if any. Raises at the third round."""
        key = _key(call)
        results = [text for step, text in self._results[key].items() if step != self.step]
        if len(results) > 1 and results[-1] == results[-2]:
            raise NovaError(
                f"I stopped: I kept calling {call.name} and got the same result. Try other words."
            )
        return self._settled.get(key)

    def note(self, call: Call, ok: bool, text: str, *, changed: bool = False, declined: bool = False) -> None:
        """What changed something is not done twice running, and what the user declined is not asked twice."""
        key = _key(call)
        if changed:
            if key not in self._changes:  # progress, after which it is fair to look again
                self._results = defaultdict(dict, {each: self._results[each] for each in self._changes})
            for last in self._changes[-1:]:
                self._settled.pop(last, None)
            self._changes.append(key)
        self._results[key][self.step] = text.removeprefix(NOT_AGAIN)
        if changed or declined:
            self._settled[key] = ok, NOT_AGAIN * changed + text


def _key(call: Call) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)
