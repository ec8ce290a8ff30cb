"""Handing part of a task to a fresh context. The helper is a turn like any other (agent.py)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from conversation.transcript import Conversation
from core.errors import NovaError
from governor.gate import Gate
from governor.tool import Tool, action

MAY_USE = ("read_more", "use_skill", "run_skill_script")  # of Nova's own actions; so it has no helpers
TRIGGERS = (
    *("each file", "every file", "all files", "all the files", "each of"),
    *("helper", "helpers", "delegate"),
)


def actions(delegate: Callable[[str], str]) -> list[Tool]:
    description = (
        "Hand a self-contained part of a long task to a helper with tools. Only its result comes back."
    )
    return [action(delegate, "delegate", description, *TRIGGERS, task="string all that it needs to know")]


def refuse(task: str) -> str:
    raise NovaError("A helper is only started by the model, in a turn. Send the task as a message.")


@contextmanager
def fresh_context(gate: Gate) -> Iterator[None]:
    """Nothing of it is saved. It starts with its parent's cautions, and hands back those that it gathers."""
    parent, child = gate.conversation, Conversation(kept=False)
    child.id, child.exposed, child.hosts = parent.id, parent.exposed, set(parent.hosts)
    child.foreign = parent.foreign
    gate.open(child)
    try:
        yield
    finally:
        gate.open(parent)
        parent.inherit(child)
