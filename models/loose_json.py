"""Reading the JSON that models write, which is often nearly JSON."""

import json
import re
from dataclasses import replace

from core.files import Json
from models.types import Call

MAX_DEPTH = 32

# A string's closing quote is optional so that no match ever fails late, which keeps a pass linear.
_TOKEN = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*+)(\1?)|-?\d[\w.+-]*|\w+|,(?=\s*+[]}])|[][{}]""", re.S)
_ESCAPE = re.compile(r"""\\(?:["'\\/bfnrt]|u[0-9a-fA-F]{4})?|\"""")
_MENDED = {'"': '\\"', "\\'": "'", "\\": "\\\\"}
_WORDS = {"True": "true", "False": "false", "None": "null", ",": ""}


def read_object(text: str) -> Json | None:
    """Forgives single quotes, bare keys, trailing commas, raw line breaks and Python's constants."""
    depth = 0

    def mend(token: re.Match[str]) -> str:
        nonlocal depth
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH:
            raise ValueError("nested too deeply")
        if token[1]:
            return f'"{_escaped(token[2])}' + '"' * len(token[3])
        if token[0].isidentifier() and text[token.end() : token.end() + 8].lstrip().startswith(":"):
            return f'"{token[0]}"'
        return _WORDS.get(token[0], token[0])

    try:
        value = json.loads(_TOKEN.sub(mend, text), strict=False)
        json.dumps(value, allow_nan=False)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _escaped(string: str) -> str:
    """An escape that JSON lacks, such as a regular expression's \\d, keeps its backslash."""
    found = {match[0] for match in _ESCAPE.finditer(string)}
    doubtful = "bfnrt" if re.match(r"[A-Za-z]:\\", string) else "bf"
    if "\\" in found and found & {f"\\{letter}" for letter in doubtful}:
        raise ValueError(r"C:\users\new holds no line break, and \bcat\d no backspace")
    return _ESCAPE.sub(lambda match: _MENDED.get(match[0], match[0]), string)


def with_arguments(call: Call, given: object) -> Call:
    """Arguments come as an object, as text that holds one, or not at all."""
    if given in (None, "", "null", []):
        return call
    arguments = read_object(given if isinstance(given, str) else json.dumps(given))
    if arguments is None:
        why = "The arguments are not one complete JSON object. Write the call again, with each backslash doubled."
        return replace(call, malformed=why)
    return replace(call, arguments=arguments)
