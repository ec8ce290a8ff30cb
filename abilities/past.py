"""The model searching earlier conversations."""

from conversation.archive import Archive
from conversation.transcript import Conversation, typed
from governor.gate import Gate
from governor.tool import Tool, action

TRIGGERS = (
    *("last time", "last week", "yesterday", "earlier", "the other day", "conversation", "conversations"),
    *("did we", "we discussed", "we talked", "did i say", "did i tell", "you said", "you told"),
)


def actions(gate: Gate) -> list[Tool]:
    archive = Archive()

    def search_history(query: str) -> str:
        current = gate.conversation
        asking = next(filter(None, map(typed, reversed(current.messages))), "")
        found = [said for said in archive.search(query, 9) if said.text != " ".join(asking.split())][:8]
        # What was said may repeat a page or a private file, and brings their cautions with it.
        for source in map(Conversation, {said.id for said in found} - {current.id}):
            current.inherit(source)
        return "\n".join(f"{said.time[:10]} {said.who}: {said.text}" for said in found) or "Nothing matches."

    return [action(search_history, "search_history", "Search past conversations.", *TRIGGERS, query="string")]
