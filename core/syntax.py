"""Parsing Python that somebody else wrote."""

import ast
import warnings

from core.errors import NovaError

TOO_DEEP = "It is nested too deeply, holds too large a number, or is not Python text."


class NotPython(NovaError):
    """`line` is where the parser gave up; 0 if it named none."""

    def __init__(self, why: str, line: int = 0) -> None:
        super().__init__(why)
        self.line = line


def parse(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for "\d", which would land in the chat
            return ast.parse(source)
    except SyntaxError as error:
        text = (error.text or "").strip()[:120]
        raise NotPython(
            f"SyntaxError at line {error.lineno}: {error.msg}: {text}", error.lineno or 0
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise NotPython(TOO_DEEP) from None
