"""How much a request could do. Pure functions: they inform the card and never decide."""

import ast
import re

from core import syntax
from core.events import Risk
from core.text import visible
from governor.effects import Effects

LEVELS: tuple[Risk, ...] = ("low", "medium", "high")
OPAQUE = {"eval", "exec", "__import__", "ctypes", "marshal", "pickle", "importlib"}
NETWORK = {"socket", "urllib.request", "http.client", "requests", "httpx", "aiohttp", "smtplib", "ftplib"}
PROGRAMS = {"subprocess", "os.system", "os.popen", "os.fork", "multiprocessing"}


def rate(
    effects: Effects, *, outside: bool = False, grave: bool = False, doubts: int = 0, confined: bool = True
) -> Risk:
    """`outside`: beyond workspace/. `grave`: a dot-entry, a whole folder, a command. `doubts` only ever raise it."""
    can_leak = bool(effects.network and (effects.read or effects.secrets))
    if grave or can_leak or effects.programs or not confined:
        return "high"
    level = 1 if outside or effects.write or effects.network or effects.secrets else 0
    return LEVELS[level + (doubts > 0)]


def scan(source: str, effects: Effects) -> list[str]:
    """What a reader should know about the code. The sandbox holds whatever this misses."""
    try:
        used = _names_used(syntax.parse(source))
    except syntax.NotPython:
        return ["the scan could not read the code"]
    findings = [f"uses {name}, which can hide what code does" for name in sorted(used & OPAQUE)]
    if used & NETWORK and not effects.network:
        findings.append("seems to use the network without declaring it; that will be denied")
    if used & PROGRAMS and not effects.programs:
        findings.append("seems to run programs without declaring it; that will be denied")
    if visible(source) != source:
        findings.append("holds invisible characters or a key; they are spelled out or masked below")
    if re.search(r"(?<![\w+/=])[\w+/=]{300}", source):
        findings.append("holds a long encoded string")
    return findings


def _names_used(module: ast.Module) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            names.add(f"{node.value.id}.{node.attr}")
        elif isinstance(node, ast.Name):
            names.add(node.id)
    return names
