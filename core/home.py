"""Where things are in the home."""

import time
from pathlib import Path

import config
from core import files

DEFAULTS = config.CODE / "core" / "defaults"


def state(*parts: str) -> Path:
    return config.HOME.joinpath(".nova", *parts)


def workspace() -> Path:
    return (config.HOME / "workspace").resolve()


def portable(path: Path) -> str:
    """How a real path is stored and shown, so that it still holds after the home has moved."""
    for base, prefix in ((workspace(), "workspace"), (config.HOME, ""), (Path.home().resolve(), "~")):
        if path.is_relative_to(base) and base != base.parent:
            return str(Path(prefix, path.relative_to(base)))
    return str(path)


def locate(stored: str) -> Path:
    """The reverse of `portable`."""
    first, _, rest = stored.partition("/")
    bases = {"workspace": workspace(), "~": Path.home().resolve()}
    return bases[first] / rest if first in bases else config.HOME / stored


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S%z")


def today() -> str:
    return time.strftime("%Y-%m-%d")


def prepare() -> None:
    """Make what the home lacks, and keep its private parts private, also after a careless copy."""
    for folder in (config.HOME / "tools", workspace()):
        folder.mkdir(parents=True, exist_ok=True)
    state().mkdir(mode=0o700, exist_ok=True)
    for path, mode in ((state(), 0o700), (config.HOME / ".env", 0o600)):
        if path.exists() and path.stat().st_mode & 0o077:
            path.chmod(mode)
    for default in DEFAULTS.iterdir():
        if not (config.HOME / default.name).exists():
            files.write(config.HOME / default.name, default.read_bytes())
