"""A tool's parameters: the JSON Schema for `run`'s signature, and checking a call against it."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any

from core import syntax
from core.errors import NovaError
from core.files import Json

MAX_ARGUMENT_BYTES = 2**20
TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "dict": "object"}
TYPES |= {"mapping": "object"} | dict.fromkeys(
    ("list", "tuple", "set", "frozenset", "sequence", "iterable"), "array"
)
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
MEANING = re.compile(r"^[ \t]*+(?:[-*] |:param )?(\w++)(?: \(.{0,80}?\))? ?(?::|--?) +(.+)", re.MULTILINE)

Function = ast.FunctionDef | ast.AsyncFunctionDef


def from_signature(run: Function) -> Json:
    signature, meanings = run.args, dict(reversed(MEANING.findall(ast.get_docstring(run) or "")))
    ordered = signature.posonlyargs + signature.args
    defaults = [None] * (len(ordered) - len(signature.defaults)) + signature.defaults + signature.kw_defaults
    properties, required = {}, []
    for argument, default in zip(ordered + signature.kwonlyargs, defaults, strict=True):
        name, value = argument.arg, _default(default)
        guessed = "string" if name == "argument" else TYPES.get(type(value).__name__)
        schema: Json = {"type": guessed} if guessed else {}
        schema = _from_annotation(argument.annotation) if argument.annotation else schema
        if name in meanings:
            schema["description"] = meanings[name].strip()[:200]
        if default is None:
            required.append(name)
        elif value is not None:
            schema["default"] = value
        properties[name] = schema
    if required == ["argument"]:
        properties["argument"].setdefault("description", "The user's request, word for word")
    return {"type": "object", "properties": properties, "required": required}


def _default(node: ast.expr | None) -> object:
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Path") and len(node.args) == 1:
        node = node.args[0]
    with suppress(ValueError, TypeError, OverflowError):
        value = ast.literal_eval(node) if node else None
        if isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e300):
            return value
    return None


def _from_annotation(node: ast.expr) -> Json:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return _from_annotation(_expression(node.value))
    if isinstance(node, ast.BinOp):
        return _union([node.left, node.right])
    base = node.value if isinstance(node, ast.Subscript) else node
    name = ast.unparse(base).rpartition(".")[2].lower()
    inner = []
    if isinstance(node, ast.Subscript):
        inner = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if name in ("optional", "union", "annotated") and inner:
        return _union(inner[:1] if name == "annotated" else inner)
    if name == "literal" and (options := [value for value in map(_default, inner) if value is not None]):
        kinds = {TYPES[type(option).__name__] for option in options}
        return {"type": kinds.pop(), "enum": options} if len(kinds) == 1 else {"enum": options}
    if TYPES.get(name) == "array":
        return {"type": "array", "items": _union(inner) if inner else {}}
    if name in ("date", "datetime", "time"):
        return {"type": "string", "description": f"An ISO 8601 {name}"}
    return {} if name in ("any", "object") else {"type": TYPES.get(name, "string")}


def _expression(text: str) -> ast.expr:
    """What a quoted annotation says. One that is no expression stands for any value."""
    with suppress(NovaError):
        match syntax.parse(text.strip()).body:
            case [ast.Expr(value)]:
                return value
    return ast.Name("Any")


def _union(members: list[ast.expr]) -> Json:
    schemas = [_from_annotation(member) for member in members if ast.unparse(member) not in ("None", "...")]
    kinds = {schema.get("type") for schema in schemas}
    if kinds == {"integer", "number"}:
        return {"type": "number"}
    if len(kinds) != 1:
        return {}
    if all("enum" in schema for schema in schemas):
        return schemas[0] | {"enum": [option for schema in schemas for option in schema["enum"]]}
    shared = {key: value for key, value in schemas[0].items() if all(s.get(key) == value for s in schemas)}
    return {"items": {}} | shared if kinds == {"array"} else shared


def adopt(foreign: Any, depth: int = 0) -> Json:
    """Somebody else's JSON Schema, made safe for `validate`, which leaves the finer points to its owner."""
    schema = dict(foreign) if isinstance(foreign, dict) and depth < 8 else {}
    schema.pop("$schema", None)
    if schema.get("default", 0) is None:
        del schema["default"]
    if "items" in schema:
        schema["items"] = adopt(schema["items"], depth + 1)
    if not isinstance(schema.get("enum", []), list):
        del schema["enum"]
    if depth:
        return schema
    properties, required = schema.get("properties"), schema.get("required")
    return schema | {
        "type": "object",
        "properties": {k: adopt(v, 1) for k, v in properties.items()} if isinstance(properties, dict) else {},
        "required": list(map(str, required)) if isinstance(required, list) else [],
    }


def validate(schema: Json, arguments: Json) -> Json:
    """The arguments with their defaults, each converted where that loses nothing ("5" to 5)."""
    properties = schema.get("properties", {})
    nullable = [n for n in schema.get("required", []) if "'null'" in str(properties.get(n))]
    given = {name: value for name, value in arguments.items() if value is not None or name in nullable}
    problems = [f"{name} is missing" for name in schema.get("required", []) if name not in given]
    checked = {name: each["default"] for name, each in properties.items() if "default" in each}
    for name, value in given.items():
        try:
            if name not in properties and not schema.get("additionalProperties"):
                raise ValueError("is not a parameter")
            checked[name] = _convert(properties.get(name, {}), value)
        except ValueError as error:
            problems.append(f"{name[:40]} {error}")
    if problems:
        takes = ", ".join(f"{name}: {each.get('type', 'any')}" for name, each in properties.items())
        raise NovaError(f"Bad arguments: {'; '.join(problems[:5])}. It takes ({takes}).")
    if len(json.dumps(checked, ensure_ascii=False)) > MAX_ARGUMENT_BYTES:
        raise NovaError(
            f"The arguments are over the limit of {MAX_ARGUMENT_BYTES:,} characters. Pass a file."
        )
    return {name: checked[name] for name in (*properties, *checked) if name in checked}


def accepts(schema: Json, arguments: Json) -> bool:
    try:
        validate(schema, arguments)
    except NovaError:
        return False
    return True


def _convert(schema: Json, value: Any) -> Any:
    kind = schema.get("type")
    if isinstance(value, str) and kind in ("integer", "number", "array", "object"):
        with suppress(ValueError, RecursionError):
            value = int(value) if kind == "integer" and value.isdecimal() else json.loads(value)
    number = type(value) is int or (type(value) is float and math.isfinite(value))
    if kind == "string" and (number or isinstance(value, str)):
        value = str(value)
    elif kind == "integer" and isinstance(value, float) and abs(value) >= 2**53:
        raise ValueError(
            "is too large to be exact with a point or an exponent; give all its digits as a string"
        )
    elif kind == "integer" and number and value == int(value):
        value = int(value)
    elif kind == "boolean" and str(value).lower() in TRUTH:
        value = TRUTH[str(value).lower()]
    elif kind == "array" and isinstance(value, list):
        value = [_convert(schema.get("items") or {}, item) for item in value]
    elif kind in TYPES.values() and not (
        number if kind == "number" else kind == "object" and type(value) is dict
    ):
        raise ValueError(f"must be of type {kind}, not {repr(value)[:40]}")
    if "enum" in schema and value not in schema["enum"]:
        raise ValueError(f"must be one of {schema['enum']}")
    return value
