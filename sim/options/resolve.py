"""A run's options and its protocol's settings, from a preset, a file and flags, in that order."""

import os
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.options.columns import spell_columns
from veilmesh.sim.options.fields import FIXED_BY_PARTNER, Options, flag

OptionsT = TypeVar("OptionsT", bound=Options)

_QUOTED_PATH = re.compile(r'"[^"\n]*\\')


def not_an_option(name: str, where: str, protocols: Sequence[Protocol[Any]]) -> InputError:
    """`where` is the option as it was written."""
    text = f"{where} is not an option of {' or '.join(each.name for each in protocols)}"
    others = [each.with_epsilon for each in protocols if each.with_epsilon]
    if name == "epsilon" and others:
        text += f"; for differential privacy on the same data, use {' or '.join(others)}"
    return InputError(text)


def for_organisations(protocol: Protocol[Any], options: OptionsT) -> OptionsT:
    """Each of two organisations has a host of its own, and the run needs both."""
    if protocol.partner is None:
        return options
    fixed = {name: value for name, value in FIXED_BY_PARTNER.items() if hasattr(options, name)}
    for name, value in fixed.items():
        if getattr(options, name) not in (value, getattr(type(options)(), name), "all"):
            raise InputError(
                f"{flag(name)} is not an option of {protocol.name}: it runs between two "
                "organisations, each on its own host, and needs both to the end"
            )
    return msgspec.structs.replace(options, **fixed)


def resolve(
    protocol: Protocol[Any],
    kind: type[OptionsT],
    given: Mapping[str, object],
    usual: Mapping[str, object] | None = None,
) -> tuple[OptionsT, Any]:
    """Split what was given, and the file that its `config` names, into options and settings.

    `usual` replaces the defaults of some settings.
    """
    known = field_types(kind) | field_types(protocol.settings)
    flags = {name: value for name, value in given.items() if value is not None}
    values: dict[str, object] = {}
    if (config := flags.pop("config", None)) is not None:
        values = read_config(Path(str(config)), known, [protocol])
    for name, value in flags.items():
        values[name] = _convert(name, value, known, [protocol], flag(name))
    options = kind(**{name: values.pop(name) for name in field_types(kind) if name in values})  # type: ignore[arg-type]
    if options.preset is not None and options.preset not in protocol.presets:
        offered = ", ".join(protocol.presets) or "none"
        raise InputError(f"{protocol.name} has no preset {options.preset!r}; it has {offered}")
    preset = protocol.presets.get(options.preset or "", {})
    settings = protocol.settings(**{**(usual or {}), **preset, **values})
    for name, value in values.items():
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise InputError(f"{flag(name)}: {reprlib.repr(value)} does not fit in a run's 64 bits")
    return for_organisations(protocol, options), settings


def field_types(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}


def read_config(
    path: Path, known: Mapping[str, Any], protocols: Sequence[Protocol[Any]]
) -> dict[str, object]:
    try:
        table = msgspec.toml.decode(text := path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        advice = "; put a path with backslashes in single quotes" * bool(_QUOTED_PATH.search(text))
        raise InputError(f"{path}: {error}{advice}") from None
    values = {}
    for key, written in table.items():
        name = key.replace("-", "_")
        value = _convert(name, written, known, protocols, f"{path}: {key}")
        if isinstance(value, Path) and not str(value).isprintable():  # as "data\new.csv" gives
            raise InputError(f"{path}: {key}: put a path with backslashes in single quotes")
        if isinstance(value, Path):
            value = path.parent / value
        elif name in ("links", "topology") and (path.parent / value).is_file():
            value = str(path.parent / value)
        values[name] = value
    return values


def _convert(
    name: str,
    value: object,
    known: Mapping[str, Any],
    protocols: Sequence[Protocol[Any]],
    where: str,
) -> Any:
    if name not in known:
        raise not_an_option(name, where, protocols)
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if name in ("columns", "layout") and isinstance(value, Mapping):
        value = spell_columns(value)
    if hasattr(value, "item") and getattr(value, "size", None) == 1:  # a NumPy scalar
        value = value.item()
    problems = []
    for spelling in [value, *_numbers_spelt_by(value)]:
        try:
            return msgspec.convert(
                spelling, known[name], strict=False, dec_hook=lambda _, text: Path(text)
            )
        except msgspec.ValidationError as error:
            problems.append(str(error))
    raise InputError(
        f"{where}: {reprlib.repr(value)} will not do ({_in_words(problems[-1], known[name])})"
    )


def _numbers_spelt_by(value: object) -> Iterator[float]:
    """msgspec reads only JSON's spellings, so not `.2`, and none in a union with words."""
    if isinstance(value, str):
        for kind in (int, float):
            with suppress(ValueError):
                yield kind(value)


def _choices(kind: object) -> list[str]:
    if get_origin(kind) is Literal:
        return list(map(str, get_args(kind)))
    return [choice for part in get_args(kind) for choice in _choices(part)]


def _in_words(problem: str, kind: object) -> str:
    if problem.startswith("Invalid enum value") and (choices := _choices(kind)):
        number = " or a whole number" * bool(re.search(r"\bint\b", repr(kind)))
        return f"it must be one of {', '.join(choices)}{number}"
    expected = re.match(r"Expected `(int|float|bool)( \| null)?`, got", problem)
    words = {"int": "a whole number", "float": "a number, such as 0.5", "bool": "true or false"}
    return f"it must be {words[expected[1]]}" if expected else problem
