"""Protocols by name, imported on first use."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError

LOCATIONS = {
    "dgc-ldp": "veilmesh.protocols.builtin.clustering:DGC_LDP",
    "lf-gdpr": "veilmesh.protocols.builtin.clustering:LF_GDPR",
    "ldpgen": "veilmesh.protocols.builtin.clustering:LDPGEN",
    "cdmf": "veilmesh.protocols.builtin.cdmf:CDMF",
    "dp-places": "veilmesh.protocols.builtin.places:DP_PLACES",
    "dp-mf": "veilmesh.protocols.builtin.dpmf:DP_MF",
    "dp-bias": "veilmesh.protocols.builtin.dpbias:DP_BIAS",
    "dp-cooccurrence": "veilmesh.protocols.builtin.cooccurrence:DP_COOCCURRENCE",
    "fesog": "veilmesh.protocols.builtin.fesog:FESOG",
    "mpa-frf": "veilmesh.protocols.builtin.mpa_frf:MPA_FRF",
    "mirec": "veilmesh.protocols.builtin.mirec:MIREC",
    "dp-transitions": "veilmesh.protocols.builtin.transitions:DP_TRANSITIONS",
}
_OWN = frozenset(LOCATIONS)


def register(name: str, location: str) -> None:
    """Make the `Protocol` at "module:attribute" runnable from this process."""
    LOCATIONS[name] = location


@contextmanager
def registered(name: str, location: str) -> Iterator[None]:
    """`register`, for the length of a block."""
    register(name, location)
    try:
        yield
    finally:
        del LOCATIONS[name]


def names() -> list[str]:
    """Ours, then those of other packages, which cannot take our names."""
    from veilmesh.protocols.core import plugins

    return list(dict.fromkeys([*LOCATIONS, *plugins.offered()]))


def usable(complain: Callable[[str], None]) -> Iterator[Protocol[Any]]:
    """Every protocol. One that another package has broken is complained of, and left out."""
    for name in names():
        try:
            yield find(name)
        except InputError as error:
            complain(str(error))


def find(name: str) -> Protocol[Any]:
    if name in LOCATIONS:
        protocol: Protocol[Any] = pkgutil.resolve_name(LOCATIONS[name])
        return protocol
    from veilmesh.protocols.core import plugins  # role processes seldom need its imports

    if entry := plugins.sole(name):
        return plugins.load(entry)
    raise InputError(f"unknown protocol {name!r}; choose from {', '.join(names())}")


def location(name: str) -> str:
    """For `register`, in a process that should not search for it."""
    from veilmesh.protocols.core import plugins

    entry = None if name in LOCATIONS else plugins.sole(name)
    return f"{entry.module}:{entry.attr}" if entry else LOCATIONS[name]


def foreign_package(name: str) -> str | None:
    """The package that a protocol comes from, unless that is this one."""
    from veilmesh.protocols.core import plugins

    entry = None if name in _OWN else plugins.sole(name)
    return plugins.package_of(entry) if entry else None


def author(name: str) -> str:
    """Whose word its guarantee is. One that was registered by hand has only its module's name."""
    return foreign_package(name) or location(name).partition(":")[0].partition(".")[0]
