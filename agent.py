"""One turn, start to finish. `python agent.py` starts Nova."""

if __name__ == "__main__":  # before the imports, so that the prompt does not wait for them
    from terminal.cli import main

    raise SystemExit(main())

from collections.abc import Callable
from contextlib import suppress

from abilities import helper, steps
from conversation.need import stated_need
from conversation.prompts import template
from conversation.repeats import Repeats
from conversation.transcript import ATTACHMENT, typed
from core.errors import NovaError, explain
from core.events import Called, Notice, Status, Text
from executor import Result
from governor import inbox, schema
from governor.gate import Skipped
from governor.tool import Draft, Tool
from models.types import Call, Message
from wiring import Nova

MAX_FORGES = 2
CUT_OFF = "The reply was cut off, at the model's limit or in a loop. Ask for the rest."


class Turn:
    def __init__(
        self, nova: Nova, text: str, draft: Draft | None = None, share: steps.Budget | None = None
    ) -> None:
        self.nova, self.emit, self.conversation = nova, nova.emit, nova.gate.conversation
        self.message = Message("user", text)
        self.request = typed(self.message)
        self.start = len(self.conversation.messages)
        self.draft = draft  # forged, and waiting for its first call
        self.wanted: list[str] = []  # offered because the model needed them
        self.offered: list[Tool] = []
        self.repeats = Repeats()
        self.budget, self.is_helper = share or steps.Budget(), bool(share)
        self.forges = 0
        self.failed = ""  # the tool whose call failed, if that was the last call

    def run(self, triggers: bool = True) -> Result:
        self.nova.registry.refresh()  # first, since tools say which values are secrets
        self.conversation.add(self.message)
        if ATTACHMENT in self.message.text:
            self.conversation.mark_foreign()
        plain = triggers and self.request == self.message.text
        return self.carry_out(lambda: (self.answer_directly() if plain else None) or self.converse())

    @classmethod
    def resume(cls, nova: Nova, start: int) -> Result:
        """Go on with a turn that reached its limit when nobody was there to ask."""
        turn = cls(nova, nova.gate.conversation.messages[start].text)
        turn.start = start
        return turn.carry_out(turn.converse)

    def carry_out(self, work: Callable[[], Result]) -> Result:
        self.nova.reflection.give_way()
        try:
            with inbox.parking(self.conversation.id):  # a draft's packages ask before there is any call
                return work()
        except BaseException as error:
            self.break_off(error)
            raise

    def break_off(self, error: BaseException) -> None:
        """Leave the history whole and true: every call has a result, and the model will know what happened."""
        why = explain(error) if isinstance(error, NovaError | OSError) else "The user interrupted this."
        self.conversation.answer_open_calls(why)
        self.conversation.note(f"(That request was not completed. {why[:300]})")

    def answer_directly(self) -> Result | None:
        """Step 1: memory phrases and slotted triggers need no model."""
        if (said := self.nova.memory.answer(self.request)) is not None:
            return self.say(Result(True, said))
        for tool, arguments in self.nova.registry.triggered(self.request):
            with suppress(Skipped):
                if not (result := self.nova.call(tool, arguments)).declined:
                    return self.say(result)
        return None

    def say(self, result: Result) -> Result:
        self.conversation.add(Message("assistant", result.text))
        self.emit(Text(result.text, markdown=False))
        return result

    def converse(self) -> Result:
        """Steps 2 to 4: ask the model, and do what it calls for, until it answers."""
        while True:
            if self.budget.spent:
                self.ask_for_more()
            reply = self.ask_model()
            self.repeats.step += 1
            for call in reply.calls:
                self.perform(call)
            if reply.calls:
                continue
            need = stated_need(reply.text)
            if not need or self.draft or self.forges >= MAX_FORGES:
                return self.finish(reply.text, needy=bool(need))
            self.conversation.note(template("ready", name=self.provide(need)))

    def ask_for_more(self) -> None:
        progress = steps.progress(self.conversation.messages, self.start)
        if self.is_helper:
            raise NovaError(f"The helper's share ran out after {', '.join(progress['done'])}. Give it less.")
        self.nova.call(self.nova.registry.actions[steps.GO_ON], progress)
        self.budget = steps.Budget()

    def delegate(self, task: str) -> str:
        """A helper is this same turn, in a fresh context. Only its answer comes back."""
        if self.budget.tokens <= 0:
            raise NovaError("This turn's tokens are used up. Delegate this again in your next step.")
        with helper.fresh_context(self.nova.gate):
            turn = Turn(self.nova, template("helper", task=task), share=self.budget.share())
            turn.forges = self.forges
            result = turn.run(triggers=False)
        self.forges = turn.forges
        if not result.ok:
            raise NovaError(f"The helper did not succeed: {result.text}")
        return result.text

    def may_use(self, tool: Tool) -> bool:
        return not (self.is_helper and tool.built_in) or tool.name in helper.MAY_USE

    def ask_model(self) -> Message:
        self.emit(Status("a helper is working" if self.is_helper else "thinking"))
        nova = self.nova
        usual = nova.registry.offer(self.request, self.conversation, self.wanted, nova.models.input_limit())
        usual = list(filter(self.may_use, usual))
        built = nova.prompt(self.conversation, self.start, [self.draft.tool, *usual] if self.draft else usual)
        self.offered = [tool for tool in usual if tool.declaration in built.request.tools]
        for warning in built.warnings:
            self.emit(Notice(warning, warning=True, once=True))
        nova.left_out = built.left_out
        reply = nova.models.complete(built.request, stream=not self.is_helper)
        self.budget.spend(reply.tokens_in + reply.tokens_out)
        self.conversation.add(reply.message)
        if reply.cut_off:
            self.emit(Notice(CUT_OFF, warning=True))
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
        tool, draft = self.nova.registry.meant_by(call.name), None
        if self.draft and self.draft.tool.name == call.name:
            tool, draft = self.draft.tool, self.draft
        if not tool:
            return self.attempt_unknown(call)
        if not self.may_use(tool):
            return Result(False, f"A helper cannot use {tool.name}. Do the task yourself, and answer.")
        self.nova.delegate = self.delegate
        arguments = call.arguments
        if "argument" in tool.parameters["properties"] and not (arguments or tool.server):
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
