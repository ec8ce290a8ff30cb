"""Noticing a model that makes one call, or a cycle of calls, again and again."""

import json
from collections import defaultdict

from core.errors import NovaError
from models.types import Call


class Repeats:
    def __init__(self) -> None:
        self._results: defaultdict[str, list[str]] = defaultdict(list)
        self._settled: dict[str, tuple[bool, str]] = {}
        self._last = ""

    def earlier_result(self, call: Call) -> tuple[bool, str] | None:
        """The result to give in place of running the call again, if any. Raises at the third round."""
        results = self._results[key := _key(call)]
        if len(results) > 1 and results[-1] == results[-2]:
            raise NovaError(
                f"I stopped: I kept calling {call.name} and got the same result. Try other words."
            )
        return self._settled.get(key)

    def note(self, call: Call, ok: bool, text: str, *, changed: bool = False, declined: bool = False) -> None:
        """What changed something is not done twice running, and what the user declined is not asked twice."""
        self._results[key := _key(call)].append(text)
        if changed:
            self._settled.pop(self._last, None)
            self._last = key
        if changed or declined:
            self._settled[key] = ok, text


def _key(call: Call) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)
