"""Writing a text file, without losing most of an existing one by accident."""

from pathlib import Path

DESCRIPTION = "Write or append to a text file."
TRIGGERS = ["write", "save", "create a file", "append"]
EFFECTS = {"write": ["{path}"]}

SMALL = 200  # bytes; anything may replace a file this short


def run(path: Path, content: str, append: bool = False, shrink: bool = False) -> str:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file in it.")
    data, before = content.encode(), path.stat().st_size if path.exists() else 0
    if not (append or shrink) and before > SMALL and len(data) < before / 2:
        raise ValueError(
            f"That would shrink {path.name} from {before:,} to {len(data):,} bytes, so nothing was written. "
            "Use str_replace_file to change a part, append=true to add, or shrink=true if the rest should go."
        )
    with open(path, "ab" if append else "wb") as file:
        file.write(data)
    return f"{'Appended' if append else 'Wrote'} {len(data):,} bytes to {path}."


def check() -> None:
    path = Path("note.txt")
    run(path, "a" * 1000)
    run(path, "b", append=True)
    try:
        run(path, "short")
    except ValueError:
        assert path.read_text() == "a" * 1000 + "b"
    else:
        raise AssertionError("the file shrank")
