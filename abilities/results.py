"""Reading on in a result that was cut to fit the prompt."""

from conversation import prompt
from core.errors import NovaError
from governor.gate import Gate
from governor.tool import Tool, action
from models.types import count_tokens

PAGE_TOKENS = 1500


def actions(gate: Gate) -> list[Tool]:
    def read_more(result: str, offset: int) -> str:
        text = next((m.text for m in reversed(gate.conversation.messages) if m.call_id == result), None)
        if text is None or not 0 <= offset < len(text):
            raise NovaError("There is no such result or offset. Copy both from the note where it was cut.")
        page = prompt.cut(text[offset:], PAGE_TOKENS, "").removesuffix("\n")
        end = offset + len(page)
        return page + (
            f'\n[read_more(result="{result}", offset={end}) goes on.]' if end + 1 < len(text) else ""
        )

    def anything_cut() -> bool:
        results = [message.text for message in gate.conversation.messages[-12:] if message.call_id]
        return any(count_tokens(text[:1000]) > prompt.OLD_RESULT for text in results)

    tool = action(
        read_more, "read_more", "Read on in a result that was cut.", result="string", offset="integer"
    )
    tool.when = anything_cut
    return [tool]
