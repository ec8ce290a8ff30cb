"""What an MCP server's command needs in order to start in a sandbox that holds next to nothing."""

import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from core import home
from core.errors import NovaError
from sandbox.mounts import PACKAGES, PYTHON

SERVER = "/server"  # where the packages of a `uvx` or `npx` command appear
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".sh")


@dataclass
class Launch:
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    program: list[str] = field(default_factory=list)  # paths of its own code
    named: list[str] = field(default_factory=list)  # other paths among its arguments, which it may read
    pypi: str = ""
    npm: str = ""
    cwd: str = ""


def plan(command: list[str], cwd: str) -> Launch:
    if not command:
        return Launch([])
    if not (folder := (home.workspace() / os.path.expanduser(cwd)).resolve()).is_dir():
        raise NovaError(f"There is no folder {folder} to start in. Correct cwd in mcp.json.")
    first, *rest = (os.path.expanduser(word) for word in command)
    runner = "uvx" if command[:2] == ["pipx", "run"] else os.path.basename(first)
    if runner in ("uvx", "npx"):
        launch = _package(runner, rest[1:] if first == "pipx" else rest)
    elif first in ("python", "python3", sys.executable):  # Nova's venv is out of reach, so lend `mcp` instead
        launch = Launch([PYTHON, *rest], {"PYTHONPATH": PACKAGES})
    elif found := shutil.which(folder / first if "/" in first else first):
        place = Path(found).parent.resolve() / Path(found).name
        program = _installation(place)
        launch = Launch(
            [str(place if (place.parent.parent / "pyvenv.cfg").exists() else place.resolve()), *rest]
        )
        launch.program = [str(path) for path in program if not path.is_relative_to("/usr")]
    else:
        raise NovaError(f"There is no program {first!r}. Install it, or give its full path.")
    for word in rest:
        if os.path.exists(folder / word) and (word.startswith("/") or word.endswith(SCRIPTS)):
            (launch.program if word.endswith(SCRIPTS) else launch.named).append(str(folder / word))
    if cwd:
        launch.cwd = str(folder)
        launch.named.append(launch.cwd)
    return launch


def _package(runner: str, words: list[str]) -> Launch:
    """Nova installs the package itself, pinned and after a card, so the server needs no network for that."""
    words = words[1:] if words[:1] in (["-y"], ["--yes"]) else words
    source, words = (words[1], words[2:]) if words[:1] == ["--from"] and len(words) > 2 else ("", words)
    package = source or next(iter(words), "")
    if not re.fullmatch(r"(@[\w.-]+/)?\w[\w.-]*(\[[\w,-]+\])?((@|==)[\w.^~-]+)?", package):
        raise NovaError(f"Write it as `{runner} PACKAGE ARGUMENTS`, or install the server and give its path.")
    if runner == "npx":
        return Launch(["node", "", *words[1:]], npm=package)
    script = re.split(r"[@=\[]", words[0])[0]
    pypi = package.removesuffix("@latest").replace("@", "==")
    return Launch([PYTHON, f"{SERVER}/bin/{script}", *words[1:]], {"PYTHONPATH": SERVER}, pypi=pypi)


def _installation(program: Path) -> list[Path]:
    prefix, real = program.parent.parent, program.resolve()
    if (prefix / "pyvenv.cfg").exists():
        return [prefix, (prefix / "bin" / "python").resolve().parent.parent]
    modules = [parent for parent in real.parents if parent.name == "node_modules"]
    return modules[-1:] or [real, *[real.parent.parent / "lib"] * real.name.startswith("python")]
