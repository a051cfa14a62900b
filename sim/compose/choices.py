"""What the variables of `.env` ask for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.wire.plan import NAME_PATTERN
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.options.resolve import not_an_option, resolve

HEADLINE_PROTOCOLS = ("dgc-ldp", "cdmf")
DEFAULT_BUDGET = 100.0  # 25 runs at the default epsilon

_FILES = ("data", "labels", "items", "test", "partner", "friends")
_SETTINGS = ("epsilon", "undirected", "keyservers", "noise")
_READING = ("columns", "layout", "date_order")
_SWITCH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def variable(name: str) -> str:
    return f"VEILMESH_{name.upper().replace('-', '_')}"


@dataclass(frozen=True, kw_only=True)
class Experiment:
    protocol: Protocol[Any]
    settings: Any
    dataset: str
    reading: Mapping[str, Any] = field(default_factory=dict)  # options on how to read its tables


@dataclass(frozen=True, kw_only=True)
class Choices:
    experiments: list[Experiment]
    files: dict[str, Path]  # by purpose, relative to the user's folder; none for generated data
    budget: float


def read_choices(environment: Mapping[str, str]) -> Choices:
    """Compose passes a variable that is not set as empty text."""
    names = (*_FILES, *_SETTINGS, *_READING, "skip_bad_rows", "protocol", "dataset", "budget")
    given = {name: text for name in names if (text := environment.get(variable(name)))}
    files = {name: Path(given[name]) for name in _FILES if name in given}
    if "data" in given:
        if "protocol" not in given:
            offered = ", ".join(registry.LOCATIONS)
            raise InputError(f"VEILMESH_DATA needs VEILMESH_PROTOCOL: one of {offered}")
    elif strays := [name for name in (*_FILES, *_READING, "dataset") if name in given]:
        raise InputError(f"{variable(strays[0])} needs VEILMESH_DATA")
    if "dataset" in given and not re.fullmatch(NAME_PATTERN, given["dataset"]):
        raise InputError("VEILMESH_DATASET must be 1 to 63 letters, digits, '-' or '_'")

    chosen = [given["protocol"]] if "protocol" in given else HEADLINE_PROTOCOLS
    try:
        protocols = [registry.find(name) for name in chosen]
    except InputError as error:
        raise InputError(f"VEILMESH_PROTOCOL: {error}") from None
    for protocol in protocols:
        if protocol.partner and "data" in given and "partner" not in given:
            raise InputError(
                f"{protocol.name} needs the other organisation's table: VEILMESH_PARTNER"
            )
        if protocol.missing_extra():
            raise InputError(
                f"VEILMESH_PROTOCOL: {protocol.name} needs {protocol.extra}, which this image "
                f"leaves out; set {variable(str(protocol.extra))}=true to build one that has it"
            )
    settings: dict[str, object] = {
        name: given[name] for name in ("keyservers", "noise") if name in given
    }
    if "epsilon" in given:
        settings["epsilon"] = _number("epsilon", given["epsilon"])
    if _switch("undirected", given.get("undirected", "false")):
        settings["undirected"] = True
    for name in settings:
        if not any(name in protocol.settings.__struct_fields__ for protocol in protocols):
            raise not_an_option(name, variable(name), protocols)
    experiments = [_experiment(protocol, settings, given) for protocol in protocols]
    count = max(each.protocol.privacy(each.settings).keyservers for each in experiments)
    if count > 1 and f"keyservers-{count}" not in environment.get("COMPOSE_PROFILES", ""):
        raise InputError(
            f"VEILMESH_KEYSERVERS={count} needs COMPOSE_PROFILES=keyservers-{count} in .env, "
            "which starts their containers"
        )
    return Choices(
        experiments=experiments,
        files=files,
        budget=_number("budget", given["budget"]) if "budget" in given else DEFAULT_BUDGET,
    )


def _experiment(
    protocol: Protocol[Any], settings: Mapping[str, object], given: Mapping[str, str]
) -> Experiment:
    own = {name: settings[name] for name in settings if name in protocol.settings.__struct_fields__}
    # The name keys the ledgers. Made from a file's name or bytes, it would hand the same people
    # a fresh budget whenever the file was renamed or edited.
    kind = protocol.schema.name + "-and-partner" * bool(protocol.partner)
    dataset = given.get("dataset", kind) if "data" in given else f"generated-{kind}"
    try:
        resolved = resolve(protocol, SubmitOptions, own)[1]
    except InputError as error:
        raise InputError(f"{' or '.join(map(variable, own))}: {error}") from None
    reading: dict[str, object] = {name: given[name] for name in _READING if name in given}
    if _switch("skip_bad_rows", given.get("skip_bad_rows", "false")):
        reading["skip_bad_rows"] = True
    resolve(protocol, SubmitOptions, reading)
    return Experiment(protocol=protocol, settings=resolved, dataset=dataset, reading=reading)


def _number(name: str, text: str) -> float:
    try:
        if (number := float(text)) >= 0:
            return number
    except ValueError:
        pass
    raise InputError(f"{variable(name)} must be a number that is not negative, not {text!r}")


def _switch(name: str, text: str) -> bool:
    if text.lower() not in _SWITCH:
        raise InputError(f"{variable(name)} must be true or false, not {text!r}")
    return _SWITCH[text.lower()]


@contextmanager
def flags_as_variables() -> Iterator[None]:
    """Shared code words its errors for the command line, which a Compose user never sees."""
    try:
        yield
    except InputError as error:
        text = str(error).replace("--skip-bad-rows", "VEILMESH_SKIP_BAD_ROWS=true")
        text = re.sub(
            r"--(columns|layout|date-order) (?=\S+=|lists|matrix|table|dmy|mdy)", r"--\1=", text
        )
        flag = rf"(?<!\S)--({'|'.join((*_FILES, *_SETTINGS, *_READING)).replace('_', '-')})\b"
        raise InputError(re.sub(flag, lambda found: variable(found[1]), text)) from None
