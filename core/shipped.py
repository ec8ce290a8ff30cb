"""The hashes of the bundled tools. Only a file that matches is trusted, or packed into a wheel.

After changing or adding one, run `python -m core.shipped [tools/NAME.py ...]`.
"""

import sys
from functools import cache
from pathlib import Path

import config
from core import files

LIST = config.CODE / "core" / "shipped.json"


@cache
def hashes() -> dict[str, str]:
    return dict(files.read_json(LIST).get("files", {}))


def refresh(added: list[str]) -> None:
    names = sorted({*hashes(), *added})
    listed = {name: files.sha256(files.read_text(Path(config.CODE, name))) for name in names}
    files.write_json(LIST, {"files": listed})


if __name__ == "__main__":
    refresh(sys.argv[1:])
