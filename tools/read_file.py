"""A text file, a page at a time."""

from pathlib import Path

DESCRIPTION = "Read a text file. Relative paths are in workspace/."
TRIGGERS = ["read", "open", "file", "contents"]
EFFECTS = {"read": ["{path}"]}

PAGE = 4500  # characters


def run(path: Path, offset: int = 1, limit: int = 200, skip: int = 0) -> str:
    """
    offset: first line
    limit: lines
    skip: characters
    """
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise ValueError(f"{path} {cause}. list_dir shows what is there.")
    if offset < 0 or limit < 1 or skip < 0:
        raise ValueError("offset and limit start at 1, and skip at 0.")
    line, page = 1, ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        while line < offset and (piece := file.readline(2**16)):
            line += piece.endswith("\n")
        first = line
        for start in range(0, skip, 2**16):
            if not file.read(min(2**16, skip - start)):
                break
        while line < first + limit and (piece := file.readline(PAGE)):
            if page and len(page) + len(piece) > PAGE:
                break
            page += piece
            line += piece.endswith("\n")
        else:
            piece = file.read(1)
    if "\0" in page:
        raise ValueError(f"{path.name} is not UTF-8 text. It needs a tool for its own format.")
    if not page and (offset > 1 or skip):
        raise ValueError(f"{path.name} ends at line {line}. Ask for an earlier offset.")
    rest = f"offset={line}" + f", skip={skip + len(page)}" * (line == first)
    return page + f"\n[There is more: read_file with {rest}.]" * bool(piece) or "(The file is empty.)"


def check() -> None:
    path = Path("poem.txt")
    path.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    assert run(path) == "one\ntwo\nthree\n"
    assert run(path, 2, 1) == "two\n\n[There is more: read_file with offset=3.]"
