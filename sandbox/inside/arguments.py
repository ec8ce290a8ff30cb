"""Turning a call's JSON into the arguments that `run` expects."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def undecorated(function: Any, module_code: Any) -> Any:
    """The function of the module's `def run`, whose signature the schema was read from."""
    code = [each for each in module_code.co_consts if getattr(each, "co_name", "") == "run"][-1]
    if getattr(function, "__code__", None) is code:
        return function
    import gc

    return next((each for each in gc.get_referrers(code) if hasattr(each, "__kwdefaults__")), function)


def bind(function: Any, arguments: Any) -> tuple[list[Any], Any]:
    """The positional and the named arguments for a call, each of the type that the function expects."""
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
        guessed = type(defaults.get(name))  # as in `folder=Path("out")`
        kind = kinds.get(name, None if guessed.__module__ == "builtins" else guessed)
        try:
            arguments[name] = convert(value, kind, names)
        except (ValueError, ArithmeticError) as error:
            if name not in defaults or value not in ("", defaults[name]):  # models leave a value out as ""
                raise ValueError(f"{name} cannot be {value!r}: {error}") from None
            arguments[name] = defaults[name]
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
    if name == "Union" and value is not None:
        return convert_to_any(value, inner, names)
    if value is None or not isinstance(origin, type):
        return value
    if isinstance(value, str) and origin in (bool, int, float, list, dict, set, tuple):  # behind an alias
        value = __import__("json").loads(value.lower() if origin is bool else value)
    if isinstance(value, list):
        one_each = origin is tuple and len(inner) == len(value) and ... not in inner
        kinds = inner if one_each else [next(iter(inner), None)] * len(value)
        items = [convert(item, kind, names) for item, kind in zip(value, kinds, strict=True)]
        return origin(items) if origin in (tuple, set, frozenset) else items
    if isinstance(value, dict) and len(inner) == 2:
        keys, values = list(inner)
        return {convert(key, keys, names): convert(item, values, names) for key, item in value.items()}
    return convert_plain(value, origin)


def convert_to_any(value: Any, kinds: Any, names: Any) -> Any:
    """A value that is one of the kinds already stays as it is, but `Path | str` gets a Path."""
    paths = [kind for kind in kinds if getattr(kind, "__module__", "").startswith("pathlib")]
    literals = [option for kind in kinds for option in getattr(kind, "__args__", ())]
    if value in literals or (type(value) in kinds and not (paths and isinstance(value, str))):
        return value
    failure = None
    for kind in (*paths, *kinds):
        try:
            if (converted := convert(value, kind, names)) is not value:
                return converted
        except (ValueError, ArithmeticError) as error:
            failure = error
    if failure:
        raise failure
    return value


def convert_plain(value: Any, kind: Any) -> Any:
    """JSON has no paths, dates or decimals, so they arrive as text."""
    if members := getattr(kind, "__members__", None):  # an Enum
        for fold in (str, str.lower):
            for name, member in members.items():
                if fold(str(value)) in (fold(name), fold(str(member.value))):
                    return member
        raise ValueError(f"{value!r} must be one of {', '.join(members)}")
    module = kind.__module__.partition(".")[0]
    if module in ("decimal", "fractions") and isinstance(value, str | int | float):
        return kind(str(value))
    if isinstance(value, str) and (module in ("pathlib", "uuid") or hasattr(kind, "fromisoformat")):
        return getattr(kind, "fromisoformat", kind)(value)
    return value.encode() if kind is bytes and isinstance(value, str) else value
