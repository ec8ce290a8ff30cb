"""Nova proposing a change to the markdown files that say who it is."""

import config
from conversation import persona
from core import files, undo
from core.errors import NovaError
from core.secrets import redact
from core.text import diff
from governor import cards
from governor.gate import Gate
from governor.tool import Tool, action

LONGEST = 4000
TRIGGERS = (
    *("from now on", "in future", "be more", "be less", "personality", "your name", "call yourself"),
    *("goal", "goals", "principle", "principles", "context.md", "your tone"),
)


def actions(gate: Gate) -> list[Tool]:
    def edit_self(file: str, new: str = "", old: str = "") -> str:
        name = file.lower().removesuffix(".md")
        if name not in persona.FILES:
            raise NovaError(f"file must be one of {', '.join(persona.FILES)}.")
        if not (new.strip() or old.strip()) or len(new) > LONGEST or redact(new) != new:
            raise NovaError(f"Give new or old text: at most {LONGEST:,} characters, and no keys.")
        path = (config.HOME / f"{name}.md").resolve()
        stamp, before = files.stamp(path), files.read_text(path, persona.MAX_BYTES)
        after = _edited(before or f"# {name.title()}\n\n", old.strip(), new.strip())
        if after == before:
            return f"{name}.md already says that."
        why = [("Purpose", "change how I behave, from the next message on")]
        why += [("Warning", "this may come from a tool, a page or an attachment")] * gate.conversation.foreign
        changes = diff(before, after)
        gate.ask(
            cards.plain("edit", f"{name}.md", f"Edit {name}.md", "Apply it?", why, changes, level="medium")
        )
        if files.stamp(path) != stamp:
            raise NovaError(f"{name}.md was edited meanwhile, and stays as it is. Propose the change again.")
        undo.write(path, _as_saved(after, path.read_bytes() if stamp else b""), "edited")
        gate.log("edit", f"{name}.md", "model", "applied", f"{changes.count(chr(10))} lines of diff")
        return f"{name}.md is changed. `undo` takes it back."

    return [
        action(
            edit_self,
            "edit_self",
            "Propose a lasting edit to your own personality, context, goals or principles.",
            *TRIGGERS,
            file="string personality, context, goals or principles",
            new="string? the line to add, or to put in place of old",
            old="string? exact text to replace or remove",
        )
    ]


def _edited(text: str, old: str, new: str) -> str:
    if not old:
        known = f"\n{new}\n" in f"\n{text}\n"
        return text if known else text + "\n" * (not text.endswith("\n")) + f"{new}\n"
    if text.count(old) != 1:
        raise NovaError(f"old must occur exactly once, and occurs {text.count(old)} times. Copy it exactly.")
    return text.replace(f"\n{old}\n", "\n") if not new and f"\n{old}\n" in text else text.replace(old, new)


def _as_saved(text: str, original: bytes) -> bytes:
    """With the byte-order mark and line ends that the user's editor chose."""
    encoding = "utf-8-sig" if original.startswith(b"\xef\xbb\xbf") else "utf-8"
    return text.replace("\n", "\r\n" if b"\r\n" in original else "\n").encode(encoding)
