"""A second model reads a draft that has effects. It can object; nothing it says approves."""

import re
from collections.abc import Callable

import config
from conversation.prompts import template
from core.events import Event, Status
from core.secrets import redact
from core.text import shorten
from governor.tool import Draft
from models.chain import Chain
from models.providers import listed
from models.types import Message, ModelError, Request


def objections(draft: Draft, emit: Callable[[Event], None]) -> list[str]:
    # Google's builder models have 20 requests a day, which are not for this.
    scarce = {
        model for model in listed(config.BUILDER_MODEL) if model.provider == "google" and not model.gemma
    }
    names = ",".join(model.name for model in listed(config.CHAT_MODEL) if model not in scarce)
    if not names:
        return ["did not read it: every chat model is also a builder, whose quota is scarce"]
    emit(Status(f"reviewing {draft.tool.name}"))
    task = redact(f"Request: {draft.request}\n\n```python\n{draft.tool.source}```")
    try:
        verdict = Chain(names, emit, "reviewer").complete(
            Request(template("review"), [Message("user", task)])
        )
    except ModelError as error:
        return [f"could not read it: {shorten(str(error), 120)}"]
    text = verdict.message.text.strip()
    if re.match(r"\W*OK\b", text, re.IGNORECASE) and not re.search(r"\bNO:", text):
        return []
    if objection := re.match(r"\W*NO\b\W*(.*)", text, re.IGNORECASE | re.DOTALL):
        return [f"advises no: {shorten(objection[1], 300)}"]
    return [f"gave no clear verdict: {shorten(text, 200)}"]
