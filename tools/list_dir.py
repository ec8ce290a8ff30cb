"""What is in a folder."""

import os
from pathlib import Path

DESCRIPTION = "List the files in a folder."
TRIGGERS = ["folder", "directory", "files", "workspace", "ls"]
EFFECTS = {"read": ["{path}"]}

PAGE = 4500  # characters


def run(path: Path = Path("."), offset: int = 0) -> str:
    if not path.is_dir():
        raise ValueError(f"{path} {'is a file; use read_file' if path.exists() else 'does not exist'}.")
    entries = sorted(os.scandir(path), key=lambda entry: (entry.name.casefold(), entry.name))
    lines, size, offset = list[str](), 0, max(0, offset)
    for entry in entries[offset:]:
        if size > PAGE:
            lines.append(f"[{len(entries):,} entries in all: list_dir with offset={offset + len(lines)}.]")
            break
        lines.append(describe(entry))
        size += len(lines[-1]) + 1
    return "\n".join(lines) or f"({len(entries)} entries.)"


def describe(entry: os.DirEntry[str]) -> str:
    name = entry.name if entry.name.isprintable() else ascii(entry.name)
    if entry.is_symlink():
        return f"{name} (link)"
    return f"{name}/" if entry.is_dir() else f"{name} ({entry.stat().st_size:,} bytes)"


def check() -> None:
    Path("box/b").mkdir(parents=True)
    Path("box/a.txt").write_text("abc")
    assert run(Path("box")) == "a.txt (3 bytes)\nb/"
