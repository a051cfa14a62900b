"""Link profiles: the built-in ones, and those of a TOML file."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import read_toml

# The upper bounds also keep out infinity and NaN.
Milliseconds = Annotated[float, Meta(ge=0, le=60_000)]
Megabits = Annotated[float, Meta(ge=0.001, le=1e6)]
Share = Annotated[float, Meta(ge=0, le=1)]
Loss = Annotated[float, Meta(ge=0, le=0.5)]


class _Strict(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Device(_Strict, frozen=True, kw_only=True):
    """A class of terminals, and the link that each of them has."""

    share: float = 1.0
    region: str = ""
    delay_ms: float = 0.0  # one way
    jitter_ms: float = 0.0  # the mean of an exponential extra delay
    up_mbps: float = 1e6
    down_mbps: float = 1e6
    loss: float = 0.0  # of each packet


class Stragglers(_Strict, frozen=True, kw_only=True):
    share: Share = 0.0
    slowdown: Annotated[float, Meta(ge=1, le=1000)] = 4.0


class Links(_Strict, frozen=True, kw_only=True):
    name: str
    devices: dict[str, Device]
    stragglers: Stragglers = Stragglers()
    servers: str = ""  # their region
    regions: dict[str, dict[str, float]] = {}  # extra one-way milliseconds, listed one way round

    def distance_ms(self, here: str, there: str) -> float | None:
        listed = self.regions.get(here, {}).get(there, self.regions.get(there, {}).get(here))
        return 0.0 if listed is None and here == there else listed


_DEVICES = {
    "lan": Device(delay_ms=0.25, jitter_ms=0.05, up_mbps=1000, down_mbps=1000),
    "wan": Device(delay_ms=40, jitter_ms=4, up_mbps=20, down_mbps=100, loss=0.001),
    "mobile": Device(delay_ms=60, jitter_ms=20, up_mbps=5, down_mbps=20, loss=0.01),
}
PROFILES = {
    name: Links(
        name=name,
        devices={name: device},
        stragglers=Stragglers(share=0.05 if name == "mobile" else 0.0),
    )
    for name, device in _DEVICES.items()
}


class _Written(_Strict, frozen=True, kw_only=True):
    """What a file may say of a link. Whatever it leaves out is inherited."""

    profile: Literal["lan", "wan", "mobile"] | None = None
    region: str | None = None
    delay_ms: Milliseconds | None = None
    jitter_ms: Milliseconds | None = None
    up_mbps: Megabits | None = None
    down_mbps: Megabits | None = None
    loss: Loss | None = None

    def over(self, inherited: Device) -> Device:
        if self.profile:
            inherited = msgspec.structs.replace(_DEVICES[self.profile], region=inherited.region)
        given = {name: getattr(self, name, None) for name in Device.__struct_fields__}
        changes = {name: value for name, value in given.items() if value is not None}
        return msgspec.structs.replace(inherited, **changes)


class _WrittenDevice(_Written, frozen=True, kw_only=True):
    share: Share


class _File(_Written, frozen=True, kw_only=True):
    format: Literal[1] = 1
    servers: str = ""
    devices: Annotated[dict[str, _WrittenDevice], Meta(max_length=256)] = {}
    regions: dict[str, dict[str, Milliseconds]] = {}
    stragglers: Stragglers | None = None


def find_links(name_or_file: str) -> Links:
    if name_or_file.lower() in PROFILES:
        return PROFILES[name_or_file.lower()]
    path = Path(name_or_file)
    if not path.exists():
        raise InputError(f"--links: {name_or_file!r} is not {', '.join(PROFILES)} or a file")
    written = read_toml(path, _File)
    if written == _File():
        raise InputError(f"{path}: it describes no link; write, for example, delay_ms = 50")
    common = written.over(Device(region=written.servers))
    inherited = PROFILES[written.profile].stragglers if written.profile else Stragglers()
    links = Links(
        name=path.name,
        devices={name: own.over(common) for name, own in written.devices.items()}
        or {"all": common},
        stragglers=written.stragglers or inherited,
        servers=written.servers,
        regions=dict(written.regions),
    )
    _check(links, path)
    return links


def _check(links: Links, path: Path) -> None:
    total = sum(device.share for device in links.devices.values())
    if not math.isclose(total, 1, abs_tol=0.011):  # three thirds are often written 0.33
        raise InputError(f"{path}: the devices' shares add up to {total:g}, not to 1")
    used = sorted({links.servers, *(device.region for device in links.devices.values())})
    if len(used) > 1 and not links.servers:
        raise InputError(f'{path}: say which region has the servers, as in servers = "{used[1]}"')
    for here in used:
        for there in used:
            if links.distance_ms(here, there) is None:
                raise InputError(f"{path}: [regions] gives no delay for {here}.{there}")
            if links.distance_ms(here, there) != links.distance_ms(there, here):
                raise InputError(f"{path}: [regions] gives two delays between {here} and {there}")
