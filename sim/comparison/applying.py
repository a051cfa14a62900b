"""Which of several protocols an option applies to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.schemas import FRIENDS, ITEMS, PLACES
from veilmesh.sim.options.columns import parse_columns, parse_layouts, spell_columns
from veilmesh.sim.options.fields import FIXED_BY_PARTNER, RunOptions
from veilmesh.sim.options.resolve import field_types, read_config
from veilmesh.sim.tasks import SideInputs, friends_option, has_own_task, task_kind

Protocols = Sequence[Protocol[Any]]

_REFUSED_BY_NAME = ("preset", "friends", "topology")


def recommends(protocol: Protocol[Any]) -> bool:
    """Whether it gives each user a list of items, whatever else its task scores."""
    return not has_own_task(protocol) and "holdout" in task_kind(protocol).side_inputs


def takers(protocols: Protocols, name: str) -> Protocols:
    """An option of `run` that none has a use for goes to all, which accept it or say why not."""
    if users := [protocol for protocol in protocols if _uses(protocol, name)]:
        return users
    return (
        protocols if name in RunOptions.__struct_fields__ and name not in _REFUSED_BY_NAME else ()
    )


def _meant_for(protocols: Protocols, name: str, value: object) -> Protocols:
    """One flag can take a number in one protocol and a word in another."""

    def fits(protocol: Protocol[Any]) -> bool:
        try:
            msgspec.convert(value, field_types(protocol.settings).get(name, Any), strict=False)
        except msgspec.ValidationError:
            return False
        return True

    # `resolve` refuses a name or a value that is for nobody.
    candidates = takers(protocols, name) or protocols
    return [protocol for protocol in candidates if fits(protocol)] or candidates


def own_share(
    protocol: Protocol[Any], among: Protocols, given: Mapping[str, object]
) -> dict[str, object]:
    """Less the flags, and the parts of `--config`, `--columns` and `--layout`, for others."""
    given = dict(given)
    if len(among) > 1 and "config" in given:
        known = field_types(RunOptions)
        for each in (*among, protocol):
            known |= field_types(each.settings)
        given = read_config(Path(str(given.pop("config"))), known, among) | given
    own = {
        name: value for name, value in given.items() if protocol in _meant_for(among, name, value)
    }
    if len(among) > 1 and isinstance(columns := own.get("columns"), str):
        own["columns"] = spell_columns(
            {
                key: column
                for key, column in parse_columns(columns).items()
                if _reads(protocol, key, given) or not any(_reads(p, key, given) for p in among)
            }
        )
    if len(among) > 1 and isinstance(layout := own.get("layout"), str):
        own["layout"] = ",".join(
            f"{table}={name}".removeprefix("=")
            for table, name in parse_layouts(layout).items()
            if protocol in (takers(among, table) or among)
        )
    return own


def _uses(protocol: Protocol[Any], name: str) -> bool:
    if name == "preset":
        return bool(protocol.presets)
    if name in ("friends", "topology"):
        return name == friends_option(protocol)
    if name in ("central", "device"):
        return protocol.central is not None
    if name in SideInputs.__dataclass_fields__:
        return name in task_kind(protocol).side_inputs
    if name in FIXED_BY_PARTNER:
        return protocol.partner is None
    return name in (*RunOptions.__struct_fields__, *protocol.settings.__struct_fields__, "config")


def _reads(protocol: Protocol[Any], key: str, given: Mapping[str, object]) -> bool:
    """Whether a key of `--columns` can mean something to this protocol."""
    table, _, name = key.rpartition(".")
    if table not in ("", "data") and not _uses(protocol, table):
        return False
    columns = list(protocol.schema.columns)
    if friends_option(protocol) in given:
        columns += FRIENDS.columns
    if "items" in given and _uses(protocol, "items") and PLACES.columns[1] not in columns:
        columns += ITEMS.columns
    return name in (column.name for column in columns) or table not in ("", "data", "items", "test")
