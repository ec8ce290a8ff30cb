"""One turn, start to finish. `python agent.py` starts Nova."""

import sys
from contextlib import suppress

import config
from abilities import results
from builder import Builder
from conversation import prompt
from conversation.need import stated_need
from conversation.prompts import template
from conversation.repeats import Repeats
from conversation.transcript import ATTACHMENT, Conversation, typed
from core.errors import NovaError, explain
from core.events import Called, Frontend, Notice, Status, Text
from core.files import Json
from executor import Executor, Result
from governor import inbox, schema
from governor.gate import Gate, Revise, Skipped, Waiting
from governor.tool import Draft, Tool
from memory import Memory
from models.chain import Chain
from models.types import Call, Message
from tool_registry import Registry

MAX_FORGES = 2


class Nova:
    """The parts, wired together. Making them reads no file and starts nothing."""

    def __init__(self, frontend: Frontend) -> None:
        self.emit = frontend.emit
        self.gate = Gate(frontend)
        self.registry = Registry(self.emit)
        self.executor = Executor(self.gate)
        self.builder = Builder(self.registry, self.executor)
        self.memory = Memory(self.gate)
        self.models = Chain(config.CHAT_MODEL, self.emit)
        self.registry.add(*self.memory.actions(), *results.actions(self.gate))

    def call(self, tool: Tool, arguments: Json | None, draft: Draft | None = None) -> Result:
        """One call through the gate, whoever makes it. With no `arguments`, a draft is only put to the user."""
        try:
            return self.executor.call(tool, arguments, draft)
        except Waiting as waiting:
            raise inbox.add(self.gate.conversation.id, waiting, tool.name, arguments) from None
        except Revise as revision:
            draft = self.builder.revise(revision.draft, revision.wish)
        if arguments is None or schema.accepts(draft.tool.parameters, arguments):
            return self.call(draft.tool, arguments, draft)
        self.call(draft.tool, None, draft)
        return Result(
            False, f"The user had {tool.name} changed, and it takes other arguments now. Call it again."
        )

    def prompt(self, conversation: Conversation, start: int, tools: list[Tool]) -> prompt.Prompt:
        """The request for the message at `start`: the markdown files, the history and `tools`, within budget."""
        limit = self.models.input_limit()
        facts = self.memory.for_prompt(typed(conversation.messages[start]), limit)
        return prompt.build(conversation, start, facts, [tool.declaration for tool in tools], limit)


class Turn:
    def __init__(self, nova: Nova, text: str, draft: Draft | None = None) -> None:
        self.nova, self.emit, self.conversation = nova, nova.emit, nova.gate.conversation
        self.message = Message("user", text)
        self.request = typed(self.message)
        self.start = len(self.conversation.messages)
        self.draft = draft  # forged, and waiting for its first call
        self.wanted: list[str] = []  # offered because the model needed them
        self.offered: list[Tool] = []
        self.repeats = Repeats()
        self.forges = 0
        self.failed = ""  # the tool whose call failed, if that was the last call

    def run(self, triggers: bool = True) -> Result:
        self.nova.registry.refresh()
        self.conversation.add(self.message)
        if ATTACHMENT in self.message.text:
            self.conversation.mark_foreign()
        try:
            direct = self.answer_directly() if triggers and self.request == self.message.text else None
            if not direct:
                return self.converse()
            self.conversation.add(Message("assistant", direct.text))
            self.emit(Text(direct.text, markdown=False))
            return direct
        except Waiting as waiting:  # for a draft's packages, before there is any call
            raise self.end(inbox.add(self.conversation.id, waiting, waiting.card.subject, None)) from None
        except BaseException as error:
            self.end(error)
            raise

    def end(self, error: BaseException) -> BaseException:
        """Leave the history whole and true: every call has a result, and the model will know what happened."""
        why = explain(error) if isinstance(error, NovaError | OSError) else "The user interrupted this."
        self.conversation.answer_open_calls(why)
        self.conversation.note(f"(That request was not completed. {why[:300]})")
        return error

    def answer_directly(self) -> Result | None:
        """Step 1: memory phrases and slotted triggers need no model."""
        if (said := self.nova.memory.answer(self.request)) is not None:
            return Result(True, said)
        for tool, arguments in self.nova.registry.triggered(self.request):
            with suppress(Skipped):
                if not (result := self.nova.call(tool, arguments)).declined:
                    return result
        return None

    def converse(self) -> Result:
        """Steps 2 to 4: ask the model, and do what it calls for, until it answers."""
        for _ in range(config.MAX_STEPS):
            reply = self.ask_model()
            for call in reply.calls:
                self.perform(call)
            if reply.calls:
                continue
            need = stated_need(reply.text)
            if not need or self.draft or self.forges >= MAX_FORGES:
                return self.finish(reply.text, needy=bool(need))
            self.conversation.note(template("ready", name=self.provide(need)))
        raise NovaError(
            f"I stopped after {config.MAX_STEPS} steps without finishing. Ask for a smaller part."
        )

    def ask_model(self) -> Message:
        self.emit(Status("thinking"))
        nova = self.nova
        usual = nova.registry.offer(self.request, self.conversation, self.wanted, nova.models.input_limit())
        built = nova.prompt(self.conversation, self.start, [self.draft.tool, *usual] if self.draft else usual)
        self.offered = [tool for tool in usual if tool.declaration in built.request.tools]
        for warning in built.warnings:
            self.emit(Notice(warning, warning=True, once=True))
        reply = nova.models.complete(built.request, stream=True)
        self.conversation.add(reply.message)
        if reply.cut_off:
            self.emit(Notice("The reply was cut off at the model's limit. Ask for the rest.", warning=True))
        return reply.message

    def provide(self, need: str, name: str = "") -> str:
        """Steps 4 and 5: offer a tool that was overlooked, or else forge one. Returns its name."""
        overlooked = None if self.wanted else self.nova.registry.fitting(need, self.offered)
        if overlooked:
            self.wanted.append(overlooked.name)
            return overlooked.name
        self.forges += 1
        self.draft = self.nova.builder.forge(self.request, need, name)
        return self.draft.tool.name

    def perform(self, call: Call) -> None:
        """Run one of the model's calls. Whatever goes wrong goes back to the model as the result."""
        known = self.repeats.earlier_result(call)
        result = Result(*known) if known else self.attempt(call)
        self.repeats.note(
            call, result.ok, result.text, changed=result.changed, declined=result.outcome == "skipped"
        )
        self.conversation.answer(call, result.text, result.ok)
        self.failed = "" if result.ok else call.name
        if result.outcome != "unknown":
            self.emit(Called(call.name, call.arguments, result.ok, result.text))

    def attempt(self, call: Call) -> Result:
        if call.malformed:
            return Result(False, f"The call could not be read: {call.malformed}")
        tool, draft = self.nova.registry.tools.get(call.name), None
        if self.draft and self.draft.tool.name == call.name:
            tool, draft = self.draft.tool, self.draft
        if not tool:
            return self.attempt_unknown(call)
        arguments = call.arguments
        if tool.parameters["required"] == ["argument"] and not arguments:
            arguments = {"argument": self.request}
        if draft and schema.accepts(tool.parameters, arguments):
            self.draft = None  # step 6: this call raises its one card
        try:
            return self.nova.call(tool, arguments, draft)
        except inbox.Parked:
            raise
        except Skipped as error:
            self.forges = MAX_FORGES
            return Result(False, f"{error} Do not try another way; say so.", "skipped")
        except (NovaError, OSError) as error:
            return Result(False, explain(error))
        finally:
            self.nova.registry.refresh()

    def attempt_unknown(self, call: Call) -> Result:
        """A call to a tool that does not exist is a need like any other."""
        if self.draft:
            return Result(False, f"There is no tool {call.name}. Call {self.draft.tool.name}.")
        if self.forges >= MAX_FORGES or not self.nova.registry.may_forge(call.name):
            return Result(False, f"There is no tool {call.name}, and none will be made now.")
        name = self.provide(f"{call.name}, to be called with arguments like {call.arguments}", call.name)
        if self.draft and name == call.name and schema.accepts(self.draft.tool.parameters, call.arguments):
            return self.attempt(call)
        return Result(False, f"That tool did not exist. {template('ready', name=name)}", "unknown")

    def finish(self, answer: str, needy: bool) -> Result:
        if self.draft:  # no call came, so the card is shown without arguments
            self.emit(Notice(self.nova.call(self.draft.tool, None, self.draft).text))
        if self.failed:
            self.emit(Notice(f"The last call to {self.failed} did not succeed.", warning=True))
        return Result(not (self.failed or needy), answer)


if __name__ == "__main__":
    sys.modules["agent"] = sys.modules[__name__]  # so that this file is not run a second time

    from terminal.cli import main

    sys.exit(main())
