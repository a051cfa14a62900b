"""Commands whose flags are made from the fields of options and settings."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from msgspec import inspect as types
from typer.core import TyperCommand

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.primitives.holdout.settings import why_unscorable
from veilmesh.sim.options.fields import (
    FIXED_BY_PARTNER,
    HOLDOUT_OPTIONS,
    Options,
    SubmitOptions,
    flag,
)
from veilmesh.sim.tasks import SideInputs, friends_option, task_kind

_SEVERAL = "NAME..."
_OWN_METAVARS = {"columns": "NAME=COLUMN,...", "layout": "table|lists|matrix"}
_METAVARS = {types.IntType: "N", types.FloatType: "X", types.CustomType: "PATH"}


class FlagsCommand(TyperCommand):
    """A flag of several values takes every word up to the next flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        several = {name for it in self.params if it.metavar == _SEVERAL for name in it.opts}
        spread: list[str] = []
        for word in args:
            if len(spread) > 1 and spread[-2] in several and not word.startswith("-"):
                spread.append(spread[-2])
            spread.append(word)
        return super().parse_args(ctx, spread)


def with_flags(
    command: Callable[..., None], protocol: Protocol[Any], options: type[Options]
) -> Callable[..., None]:
    """Replace `**given` in a command's signature. A flag that is not given arrives as None."""
    unused = set(SideInputs.__dataclass_fields__) - set(task_kind(protocol).side_inputs)
    if not protocol.presets:
        unused.add("preset")
    if protocol.central is None:
        unused |= {"central", "device"}
    unused |= {"topology", "friends"} - {friends_option(protocol)}
    hidden = set(FIXED_BY_PARTNER if protocol.partner else ())
    if options is SubmitOptions and why_unscorable(protocol):
        unused -= set(HOLDOUT_OPTIONS)
        hidden |= set(HOLDOUT_OPTIONS)
    config = typer.Option(metavar="FILE", help="A TOML file of these options. Flags win over it.")
    parameters = [
        *own_parameters(command),
        *_parameters(protocol.settings, ()),
        *_parameters(options, unused, hidden),
        _parameter("config", Annotated[Path | None, config]),
    ]
    if protocol.with_epsilon:  # parsed, so that giving it gets a reason
        refused = typer.Option("--epsilon", hidden=True)
        parameters.append(_parameter("epsilon", Annotated[str | None, refused]))
    return set_signature(command, parameters)


def own_parameters(command: Callable[..., None]) -> list[inspect.Parameter]:
    return [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]


def set_signature(
    command: Callable[..., None], parameters: Sequence[inspect.Parameter]
) -> Callable[..., None]:
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameter(name: str, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _parameters(
    kind: type[msgspec.Struct], unused: Collection[str], hidden: Collection[str] = ()
) -> Iterator[inspect.Parameter]:
    """A hidden flag is still parsed, so that giving it gets a reason."""
    described = types.type_info(kind)
    assert isinstance(described, types.StructType)
    for field in described.fields:
        if field.name in unused:
            continue
        leaves, help_text = _unwrap(field.type)
        name = flag(field.name)
        if isinstance(leaves[0], types.BoolType):
            opposite = f"--{name[5:]}" if name.startswith("--no-") else f"--no-{name[2:]}"
            switch = typer.Option(f"{name}/{opposite}", help=help_text, show_default=False)
            yield _parameter(field.name, Annotated[bool | None, switch])
            continue
        if field.default is not None:
            help_text += f"  [default: {field.default}]"
        several = isinstance(leaves[-1], types.ListType)
        metavar = _SEVERAL if several else "|".join(map(_metavar, leaves))
        metavar = _OWN_METAVARS.get(field.name, metavar)
        option = typer.Option(
            name, metavar=metavar, help=help_text, show_default=False, hidden=field.name in hidden
        )
        given = list[str] if several else str
        yield _parameter(field.name, Annotated[given | None, option])


def _unwrap(kind: types.Type) -> tuple[list[types.Type], str]:
    """The alternatives of a type, other than None, and its description."""
    if isinstance(kind, types.Metadata):
        return _unwrap(kind.type)[0], (kind.extra_json_schema or {}).get("description", "")
    if isinstance(kind, types.UnionType):
        parts = [_unwrap(member) for member in kind.types]
        return [leaf for leaves, _ in parts for leaf in leaves], "".join(text for _, text in parts)
    return [] if isinstance(kind, types.NoneType) else [kind], ""


def _metavar(kind: types.Type) -> str:
    if isinstance(kind, types.LiteralType):
        return "|".join(map(str, kind.values))
    return _METAVARS.get(type(kind), "NAME")
