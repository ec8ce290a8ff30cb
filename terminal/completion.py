"""What Tab offers: commands, the names that they take, and paths."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from abilities import mcp_file
from conversation import persona, transcript
from core import home
from core.errors import NovaError
from governor import inbox
from terminal.session import Session

MOST = 200


class Completions(Completer):
    def __init__(self, session: Session) -> None:
        self.nova = session.nova

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        *before, word = document.current_line_before_cursor[-500:].split(" ")
        with suppress(NovaError, OSError):
            if word.startswith(("@", "~", "./")) or "/" in word[1:] or (before and word.startswith("/")):
                choices = _paths(word)
            elif document.text.startswith("/"):
                choices = self._after([each.lstrip("/") for each in before if each])
            else:
                choices = (self._tools() | _paths(word)) if word else {}
            for choice in [each for each in choices if each.startswith(word) and each != word][:MOST]:
                yield Completion(choice, -len(word), display_meta=choices[choice])

    def _after(self, words: list[str]) -> dict[str, str]:
        from terminal.commands import COMMANDS

        if not words:
            firsts = {f"/{name.split()[0]}": each.help for name, each in reversed(COMMANDS.items())}
            return dict(sorted((firsts | {"/quit": "Leave."}).items()))
        typed = " ".join(words)
        if verbs := {name.split()[1]: c.help for name, c in COMMANDS.items() if name.startswith(f"{typed} ")}:
            return verbs
        if words[:2] == ["tools", "run"] and len(words) > 2:
            parameters = self.nova.registry.get(words[2]).parameters["properties"]
            return {f"{name}=": each.get("description", "") for name, each in parameters.items()}
        if typed not in COMMANDS or not COMMANDS[typed].arguments:
            return {}
        if words[0] in ("tools", "improve", "edit"):
            return dict.fromkeys((*persona.FILES, "memory") if typed == "edit" else (), "") | self._tools()
        names: dict[str, Callable[[], Iterable[str]]] = {
            "inbox": inbox.ids,
            "history": lambda: [path.stem for path in transcript.saved()],
            "help": lambda: [name.split()[0] for name in COMMANDS],
            "mcp": mcp_file.servers,
            "skills": self.nova.skills.listed,
            "schedule": self.nova.schedules.stored,
        }
        return dict.fromkeys(names[words[0]]() if words[0] in names else (), "")

    def _tools(self) -> dict[str, str]:
        self.nova.registry.refresh()
        return {name: "" for name, tool in self.nova.registry.tools.items() if not tool.built_in}


def _paths(word: str) -> dict[str, str]:
    """Relative paths are looked for where `@` looks: in workspace/, then in the current folder."""
    mark = "@" * word.startswith("@")
    folder, slash, start = word.removeprefix("@").rpartition("/")
    found = {}
    for base in (home.workspace(), "."):
        with suppress(OSError):
            for entry in os.scandir(os.path.join(base, os.path.expanduser(folder + slash))):
                if (
                    entry.name.startswith(start)
                    and entry.name.isprintable()
                    and (start or entry.name[0] != ".")
                ):
                    found[f"{mark}{folder}{slash}{entry.name}{'/' * entry.is_dir()}"] = ""
    return dict(sorted(found.items()))
