"""Turning a call's JSON into the arguments that `run` expects."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def bind(function: Any, arguments: Any) -> tuple[list[Any], Any]:
    """The positional and the named arguments for a call, each of the type that the function expects."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code, names = function.__code__, function.__globals__
    ordered = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(ordered[::-1], (function.__defaults__ or ())[::-1], strict=False))
    defaults |= function.__kwdefaults__ or {}
    try:
        kinds = function.__annotations__
    except NameError:  # from Python 3.14 on, they are worked out only now
        kinds = {}
    if "Path" in str(kinds) and "Path" not in names:  # imported for a type checker only
        names = names | {"Path": __import__("pathlib").Path}
    for name, value in arguments.items():
        try:
            arguments[name] = convert(value, kinds.get(name, type(defaults.get(name))), names)
        except (ValueError, ArithmeticError) as error:
            if value != defaults.get(name):  # as in `day: date = ""`
                raise ValueError(f"{name} cannot be {value!r}: {error}") from None
    return [arguments.pop(name, defaults.get(name)) for name in ordered[: code.co_posonlyargcount]], arguments


def convert(value: Any, kind: Any, names: Any) -> Any:
    """From JSON to the annotated type, at any depth. `names` are those that a quoted annotation may use."""
    if isinstance(text := getattr(kind, "__forward_arg__", kind), str):
        try:
            kind = eval(text, names)
        except Exception:  # noqa: BLE001 - an annotation can be any text
            return value
        return convert(value, kind, names) if kind != text else value
    origin, inner = getattr(kind, "__origin__", kind), getattr(kind, "__args__", ())
    name = getattr(origin, "__name__", "Union" if inner else "")
    if hasattr(kind, "__metadata__"):  # Annotated
        return convert(value, origin, names)
    if name == "Union" and value is not None and type(value) not in inner:
        return convert_to_any(value, inner, names)
    if value is None or name == "Union" or not isinstance(origin, type):
        return value
    if isinstance(value, str) and origin in (bool, int, float, list, dict, set, tuple):  # behind an alias
        value = __import__("json").loads(value.lower() if origin is bool else value)
    if isinstance(value, list):
        kinds = inner if origin is tuple and len(inner) == len(value) and ... not in inner else ()
        items = [convert(item, (kinds[at:] or inner or [None])[0], names) for at, item in enumerate(value)]
        return origin(items) if origin in (tuple, set, frozenset) else items
    if isinstance(value, dict) and len(inner) == 2:
        keys, values = list(inner)
        return {convert(key, keys, names): convert(item, values, names) for key, item in value.items()}
    return convert_plain(value, origin)


def convert_to_any(value: Any, kinds: Any, names: Any) -> Any:
    first, *others = (kind for kind in kinds if kind is not type(None))
    try:
        converted = convert(value, first, names)
    except (ValueError, ArithmeticError):
        if not others:
            raise
        converted = value
    return convert_to_any(value, others, names) if converted is value and others else converted


def convert_plain(value: Any, kind: Any) -> Any:
    """JSON has no paths, dates or decimals, so they arrive as text."""
    if members := getattr(kind, "__members__", None):  # an Enum
        for name, member in members.items():
            if str(value).lower() in (name.lower(), str(member.value).lower()):
                return member
        raise ValueError(f"{value!r} must be one of {', '.join(members)}")
    module = kind.__module__.partition(".")[0]
    if module in ("decimal", "fractions") and isinstance(value, str | int | float):
        return kind(str(value))
    if isinstance(value, str) and (module in ("pathlib", "uuid") or hasattr(kind, "fromisoformat")):
        return getattr(kind, "fromisoformat", kind)(value)
    return value.encode() if kind is bytes and isinstance(value, str) else value
