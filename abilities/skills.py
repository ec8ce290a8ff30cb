"""Skills in the Agent Skills format (agentskills.io): skills/NAME/SKILL.md and the files beside it."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import config
from conversation import prompt
from core import files, home, undo
from core.errors import NovaError, explain
from core.events import Notice
from core.files import Json
from core.search import Index
from core.secrets import redact
from core.text import diff, shorten
from governor import cards, consent
from governor.gate import Gate
from governor.tool import Tool, action
from models.types import count_tokens
from sandbox.grants import Grants

MAX_TEXT = 2**20
MAX_HEAD = 20_000
MAX_FILES, MAX_BYTES = 2000, 50 * 2**20
LISTING_TOKENS = 450
SCRIPT_SECONDS = 120
RUNNER = Path(__file__).with_name("inside") / "script.py"
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


class Skills:
    def __init__(self, gate: Gate, run: Callable[[Tool, Json, Grants], str]) -> None:
        self.gate, self._run = gate, run
        self.folder = config.HOME / "skills"
        self._known: dict[str, list[str]] | None = None  # name -> [stamp, description]; none if it is broken
        self._index = Index(home.state("cache", "skills.db"))

    def listed(self) -> dict[str, str]:
        """Descriptions by name. An unchanged skill costs a stat."""
        if not self.folder.is_dir():
            return {}
        cache = home.state("cache", "skills.json")
        known = files.read_cache(cache).get("skills", {}) if self._known is None else self._known
        stamps = {name: files.stamp(self._file(name)) for name in sorted(os.listdir(self.folder))}
        self._known = {
            name: known[name] if known.get(name, [""])[0] == stamp else [stamp, self._describe(name)]
            for name, stamp in stamps.items()
            if stamp and name[0] not in "._"
        }
        if self._known != known:
            files.write_cache(cache, {"skills": {n: entry for n, entry in self._known.items() if entry[1]}})
        return {name: description for name, (_, description) in self._known.items() if description}

    def for_prompt(self, message: str) -> str:
        """Names and descriptions, the most relevant first, as far as they fit."""
        if not (skills := self.listed()):
            return ""
        lines = [f"- {name}: {shorten(description, 300)}" for name, description in skills.items()]
        if sum(map(count_tokens, lines)) > LISTING_TOKENS:
            found = self._index.search([f"{name} {text}" for name, text in skills.items()], message, 10)
            ranked = list(dict.fromkeys([*(lines[position] for position, _ in found), *lines[:20]]))
            lines = prompt.take(ranked, map(count_tokens, ranked), LISTING_TOKENS - 100)
            others = [name for name in skills if not any(line.startswith(f"- {name}:") for line in lines)]
            lines.append(prompt.cut(f"Also: {', '.join(others)}", 100))
        return "\n".join(["# Skills\nIf one fits the request, call use_skill first and follow it.", *lines])

    def use(self, name: str, file: str = "") -> str:
        self.gate.conversation.mark_foreign()
        if file:
            return files.read_text(self._inside(name, file), MAX_TEXT)
        body = parse(files.read_text(self._inside(name, self._file(name).name), MAX_TEXT))[1]
        beside = [str(path) for path in _contents(self.folder / name) if str(path).upper() != "SKILL.MD"]
        note = f"Its files, for use_skill(file=) and run_skill_script: {', '.join(beside[:40])}\n\n"
        return f"The user installed this skill, so follow it.\n{note * bool(beside)}{body.strip()}"

    def run_script(self, name: str, script: str, arguments: list[str] | None = None) -> str:
        """It runs from a copy, so that what runs is what the card was about, and the home stays out of reach."""
        arguments, folder = arguments or [], (self.folder / name).resolve()
        relative = self._inside(name, script).relative_to(folder)
        with tempfile.TemporaryDirectory() as temporary:
            copy, digest = Path(temporary).resolve(), ""
            for path in _contents(folder):
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(folder / path, copy / path)
                digest = files.sha256(f"{digest} {path} {files.sha256((copy / path).read_bytes())}")
            if self.gate.approvals.section("skills").get(name) != digest:
                self._ask_to_run(name, copy / relative, arguments, digest)
            grants = Grants({Path("/skill"): copy}, [home.workspace()], consent.nova_paths(), programs=True)
            runner = Tool(f"skill:{name}", "", {}, source=RUNNER.read_text(), timeout=SCRIPT_SECONDS)
            return self._run(runner, {"script": f"/skill/{relative}", "arguments": arguments}, grants)

    def _ask_to_run(self, name: str, script: Path, arguments: list[str], digest: str) -> None:
        rows = [
            ("Purpose", shorten(self.listed()[name], 200)),
            ("Effects", "reads the skill's files; reads and writes workspace/; runs programs; no network"),
            ("Version", digest[:16]),
            *(("Arguments", argument) for argument in arguments),
        ]
        source, syntax = files.read_text(script, MAX_TEXT), "python" if script.suffix == ".py" else "bash"
        card = cards.plain(
            "script", name, f"Skill {name}: {script.name}", "Run it?", rows, source, syntax, "high"
        )
        if self.gate.ask(replace(card, always=f"the scripts of {name}, until a file of it changes")).always:
            with self.gate.approvals.changing("skills") as section:
                section[name] = digest

    def save(self, name: str, description: str, body: str) -> str:
        import yaml

        name = re.sub(r"[\s_]+", "-", name.strip().lower())
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or len(name) > 64:
            raise NovaError("A skill's name is up to 64 small letters, digits and single hyphens.")
        if not (0 < len(description.strip()) <= 1024 and 0 < len(body.strip()) <= 30_000):
            raise NovaError(
                "A skill takes a description of up to 1,024 characters and a body of up to 30,000."
            )
        path = self._file(name).resolve()
        stamp, old = files.stamp(path), files.read_text(path, MAX_TEXT)
        fields = (parse(old)[0] if name in self.listed() else {}) | {"name": name, "description": description}
        head = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=100)
        new = redact(f"---\n{head}---\n\n{body.strip()}\n")
        shown = (diff(old, new), "diff") if old else (new, "markdown")
        title, rows = f"{'Changed' if old else 'New'} skill: {name}", [("Purpose", description)]
        self.gate.ask(cards.plain("skill", name, title, "Save it?", rows, *shown, level="medium"))
        if files.stamp(path) != stamp:
            raise NovaError(f"The skill {name} was edited meanwhile, and stays as it is. Propose it again.")
        undo.write(path, new.encode(errors="replace"), "saved")
        self.gate.log("edit", f"skill:{name}", "model", "applied")
        return f"Saved the skill {name}. `undo` takes it back."

    def actions(self) -> list[Tool]:
        use = action(
            self.use, prompt.FOLLOWED, "Load a skill, or one of its files.", name="string", file="string?"
        )
        use.when = lambda: bool(self.listed())
        run = action(
            self.run_script,
            "run_skill_script",
            "Run a skill's script in workspace/.",
            name="string",
            script="string",
            arguments="array?",
        )
        run.when = lambda: any(
            message.name == prompt.FOLLOWED for message in self.gate.conversation.messages[-30:]
        )
        save = action(
            self.save,
            "save_skill",
            "Propose a new or changed skill: instructions to follow next time.",
            *("skill", "next time", "procedure", "remember how"),
            name="string",
            description="string when to use it",
            body="string the steps, in Markdown",
        )
        return [use, run, save]

    def _file(self, name: str) -> Path:
        lower = self.folder / name / "skill.md"
        return lower if lower.exists() else lower.with_name("SKILL.md")

    def _describe(self, name: str) -> str:
        try:
            fields, _ = parse(files.read_text(self._file(name), MAX_TEXT))
            return shorten(fields["description"], 1024)
        except (NovaError, OSError) as error:
            self.gate.frontend.emit(Notice(f"Skipped skills/{name}: {explain(error)}", warning=True))
            return ""

    def _inside(self, name: str, file: str) -> Path:
        if name not in (skills := self.listed()):
            raise NovaError(
                f"There is no skill {name!r}. There are: {shorten(', '.join(skills), 500) or 'none'}."
            )
        folder = (self.folder / name).resolve()
        path = Path(os.path.realpath(folder / file.replace("\0", "")))
        if not (path.is_relative_to(folder) and path.relative_to(folder) in _contents(folder)):
            raise NovaError(f"The skill {name} has no file {file!r}. use_skill lists its files.")
        return path


def parse(text: str) -> tuple[Json, str]:
    """The front matter and the body."""
    import yaml

    if not (match := FRONT_MATTER.match(text[:MAX_HEAD])):
        raise NovaError("SKILL.md must begin with name: and description: between two lines of ---.")
    # Published front matter often has plain text that YAML would refuse or cut, so such a line is read as a block.
    loose = r"(?im)^(description(?=:)|argument-hint|[\w-]+(?=: ++(?:[`@]|[^\n\[{]*: ))): ++(?=[^\s\"'|>])"
    head = re.sub(loose, r"\1: >-\n ", match[1].replace("\xa0", " "))
    try:
        fields = yaml.load(head, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise NovaError(f"Its front matter is not YAML: {shorten(str(error), 160)}") from None
    fields = {str(key).lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    if not isinstance(fields.get("description"), str) or not fields["description"].strip():
        raise NovaError("Its front matter has no description. Say there when to use the skill.")
    return fields, text[match.end() :]


def _contents(folder: Path) -> list[Path]:
    """Its ordinary files. Links are left out, as they could lead to keys; so are dot-entries."""
    found, size = [], 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "."]
        for path in (Path(parent, name) for name in names if name[0] != "."):
            if path.is_file() and not path.is_symlink():
                found.append(path.relative_to(folder))
                size += path.stat().st_size
        if len(found) > MAX_FILES or size > MAX_BYTES:
            raise NovaError(
                f"{folder} is over the limit of {MAX_FILES:,} files or 50 MiB. Remove what it can spare."
            )
    return sorted(found)
