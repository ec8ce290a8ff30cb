"""A turn's budget of steps and tokens, and asking for more."""

from dataclasses import dataclass, field

import config
from core.files import Json
from core.text import shorten
from governor import cards
from governor.gate import Gate
from governor.tool import Tool, action
from models.types import Message

GO_ON = "go_on"
SHOWN = 8


@dataclass
class Budget:
    steps: int = field(default_factory=lambda: config.MAX_STEPS)
    tokens: int = field(default_factory=lambda: config.TURN_TOKENS)
    parent: "Budget | None" = None

    @property
    def spent(self) -> bool:
        return self.steps <= 0 or self.tokens <= 0

    def spend(self, tokens: int) -> None:
        self.steps -= 1
        self.tokens -= tokens
        if self.parent:
            self.parent.tokens -= tokens

    def share(self) -> "Budget":
        """For a helper. What it uses is gone from this budget too."""
        return Budget(max(2, config.MAX_STEPS // 2), min(self.tokens, config.TURN_TOKENS // 4), self)


def progress(messages: list[Message], start: int) -> Json:
    """The arguments for `go_on`: where the turn began, and what it has done since."""
    results = {message.call_id: message for message in messages[start:] if message.call_id}
    done = [
        f"{call.name}({shorten(', '.join(map(str, call.arguments.values())), 50)})"
        + ("" if results[call.id].ok else " failed")
        for message in messages[start:]
        for call in message.calls
        if call.id in results
    ]
    earlier = [f"{len(done) - SHOWN} earlier calls"] * (len(done) > SHOWN)
    return {"start": start, "done": earlier + done[-SHOWN:]}


def actions(gate: Gate) -> list[Tool]:
    def go_on(start: int, done: list[str]) -> str:
        rows = [("Purpose", f"up to {config.MAX_STEPS} more steps and {config.TURN_TOKENS:,} more tokens")]
        rows += [("Done", line) for line in done]
        gate.ask(cards.plain("steps", "turn", "This turn has reached its limit", "Go on?", rows))
        return "Go on from where you stood."

    tool = action(go_on, GO_ON, "Ask for more steps.", start="integer", done="array")
    tool.when = lambda: False  # Nova asks, not the model
    return [tool]
