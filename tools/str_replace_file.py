"""Changing one place in a file, and no other byte of it."""

from pathlib import Path

DESCRIPTION = "Edit a file: replace one exact match of a text."
TRIGGERS = ["replace", "edit", "change", "fix"]
EFFECTS = {"read": ["{path}"], "write": ["{path}"]}


def run(path: Path, old: str, new: str) -> str:
    if not path.is_file():
        raise ValueError(f"{path} is not a file. list_dir shows what is there.")
    data, wanted, replacement = path.read_bytes(), old.encode(), new.encode()
    # read_file shows plain line ends, so that is what comes back.
    if b"\r" not in wanted + replacement and data.count(b"\r\n") * 2 > data.count(b"\n"):
        wanted, replacement = wanted.replace(b"\n", b"\r\n"), replacement.replace(b"\n", b"\r\n")
    start = data.find(wanted)
    if start < 0 or not wanted:
        raise ValueError(f"{path.name} does not hold that text. Read the file and copy the text exactly.")
    if data.find(wanted, start + 1) >= 0:
        raise ValueError(f"{path.name} holds that text more than once. Include more of what surrounds it.")
    path.write_bytes(data[:start] + replacement + data[start + len(wanted) :])
    line = data.count(b"\n", 0, start) + 1
    return f"Changed line {line} of {path}."


def check() -> None:
    path = Path("list.txt")
    path.write_bytes(b"tea\r\nmilk\r\neggs\r\n")
    run(path, "tea\nmilk", "coffee\ncream")
    assert path.read_bytes() == b"coffee\r\ncream\r\neggs\r\n"
