"""Nova's parts, and how they are joined. A turn (agent.py) and the commands both work through this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import config
from abilities import helper, menu, past, persona, results, steps
from abilities.schedules import Schedules
from abilities.servers import Servers
from abilities.skills import Skills
from builder import Builder
from conversation import forgetting, prompt
from conversation.prompts import template
from conversation.reflection import Reflection
from conversation.transcript import Conversation, typed
from core.errors import NovaError, explain
from core.events import Frontend, Notice
from core.files import Json
from executor import Executor, Result
from governor import inbox, schema
from governor.gate import Gate, Revise
from governor.tool import Draft, Tool
from memory import Memory
from models.chain import Chain
from tool_registry import Registry


class Nova:
    """Making one is cheap: it opens no file and starts nothing."""

    def __init__(self, frontend: Frontend) -> None:
        self.emit = frontend.emit
        self.gate = gate = Gate(frontend)
        self.executor = Executor(gate)
        self.servers = Servers(gate, self.executor.require_sandbox)
        self.registry = Registry(self.emit, self.servers.tools)
        self.builder = Builder(self.registry, self.executor)
        self.memory = Memory(gate)
        self.models = Chain(config.CHAT_MODEL, self.emit)
        self.reflection = Reflection()
        self.skills = Skills(gate, self.executor.run_for_action)
        self.schedules = Schedules(gate)
        self.delegate: Callable[[str], str] = helper.refuse  # a turn puts its own here
        self.left_out = 0  # how many of the conversation's messages the last prompt had no room for
        self.wipes = forgetting.stamp()
        seldom = [
            *persona.actions(gate),
            *past.actions(gate),
            *self.skills.actions(),
            *self.servers.actions(),
            *helper.actions(lambda task: self.delegate(task)),
            *self.schedules.actions(),
        ]
        self.registry.add(*self.memory.actions(), *results.actions(gate), *steps.actions(gate))
        self.registry.add(*menu.actions(seldom))

    def call(self, tool: Tool, arguments: Json | None, draft: Draft | None = None) -> Result:
        """One call through the gate, whoever makes it. With no `arguments`, a draft is only put to the user."""
        try:
            with inbox.parking(self.gate.conversation.id, tool.name, arguments):
                return self.executor.call(tool, arguments, draft)
        except Revise as revision:
            draft = self.builder.revise(revision.draft, revision.wish)
        if arguments is None or schema.accepts(draft.tool.parameters, arguments):
            return self.call(draft.tool, arguments, draft)
        self.call(draft.tool, None, draft)
        return Result(
            False, f"The user had {tool.name} changed: it takes other arguments now. Call it again."
        )

    def prompt(self, conversation: Conversation, start: int, tools: list[Tool]) -> prompt.Prompt:
        """The request for the message at `start`: the markdown files, the history and `tools`, within budget."""
        limit, message = self.models.input_limit(), typed(conversation.messages[start])
        facts = self.memory.for_prompt(message, limit)
        timed = template("timed") if conversation.timed else ""
        extras = "\n".join(filter(None, [timed, self.servers.for_prompt(), self.skills.for_prompt(message)]))
        return prompt.build(conversation, start, facts, [tool.declaration for tool in tools], limit, extras)

    def heed_wipes(self) -> None:
        """Before a turn: drop from this process what has been forgotten, here or in another Nova."""
        with self._saving("What you forgot is still in saved conversations"):
            if self.memory.forgotten or forgetting.unfinished():
                self.memory.finder.erase()
                forgetting.wipe(self.memory.forgotten or self.memory.lately_forgotten())
                self.memory.forgotten.clear()
        if self.wipes != (stamp := forgetting.stamp()):
            self.wipes = stamp
            self.reflection.discard()
            self.gate.conversation.reload()

    def settle(self) -> None:
        """After a turn: keep what reflection found, and wipe what was forgotten from all that is saved."""
        with self._saving("Memory was not brought up to date"):
            if (found := self.reflection.collect()) and not self.memory.forgotten:
                self.memory.note(found)
            if self.wipes != forgetting.stamp():  # another Nova forgot what this turn may have repeated
                forgetting.wipe_conversations(self.memory.lately_forgotten(), [self.gate.conversation.path])
        self.heed_wipes()

    @contextmanager
    def _saving(self, otherwise: str) -> Iterator[None]:
        """Housekeeping is tried again at each turn. Its failure is not the turn's."""
        try:
            yield
        except (NovaError, OSError) as error:
            self.emit(Notice(f"{otherwise}: {explain(error)}", warning=True, once=True))

    def close(self) -> None:
        self.executor.close()
        self.servers.close()
