"""The flags that set a peer's policy, for `init` and for `peer`."""

import math
from enum import StrEnum
from typing import Annotated, Any, get_args

import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Weakness
from veilmesh.protocols.core.errors import InputError

Budget = Annotated[
    float | None,
    typer.Option(
        metavar="EPSILON",
        help="Each user's lifetime epsilon, for each data set and unit. A new policy has 16.",
    ),
]
Accept = Annotated[
    list[str] | None,
    typer.Option(metavar="PROTOCOL", help="Take part in this protocol only. Repeatable."),
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WEAKNESS",
        help=f"Take part in runs with one of: {', '.join(get_args(Weakness))}. Repeatable.",
    ),
]
RequireEpsilon = Annotated[
    bool | None,
    typer.Option(
        "--require-epsilon/--no-require-epsilon",
        help="Refuse every run that has no epsilon, or that sends some of a user's rows outside "
        "it. Recommended.",
    ),
]
OneExactRelease = Annotated[
    bool | None,
    typer.Option(
        "--one-exact-release/--no-one-exact-release",
        help="Release each user's data without noise once at most, for each data set. Every epoch "
        "of a run is a release.",
    ),
]


class Noise(StrEnum):
    KEYSERVER = "keyserver"
    EVERY_SERVER = "every-server"


def policy_changes(
    budget: float | None,
    accept: list[str] | None,
    allow: list[str] | None,
    require_epsilon: bool | None,
    one_exact_release: bool | None,
) -> dict[str, Any]:
    if budget is not None and (math.isnan(budget) or budget < 0):
        raise InputError(f"--budget must be 0 or more, not {budget:g}")
    for name in accept or ():
        registry.find(name)
    if unknown := set(allow or ()) - set(get_args(Weakness)):
        raise InputError(f"--allow takes {', '.join(get_args(Weakness))}, not {min(unknown)!r}")
    given = {
        "budget": budget,
        "protocols": accept or None,
        "allow": allow or None,
        "require_epsilon": require_epsilon,
        "one_exact_release": one_exact_release,
    }
    return {field: value for field, value in given.items() if value is not None}
