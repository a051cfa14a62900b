"""What the Dask engine runs on a worker. Hosts are processes of their own, beside the worker."""

import signal
import tempfile
import threading
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from veilmesh.peers.outputs import output_files
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.probes.snapshots import SNAPSHOT_FILE
from veilmesh.sim.engines.base import Setup
from veilmesh.sim.engines.site import Site, check_capacity

LEASE_S = 60.0  # hosts outlive a vanished launcher by this long

_sites: dict[str, Site] = {}
_exits: dict[str, threading.Event] = {}


def open_site(
    site: str, release: str, setup: Setup, hosts: Sequence[str], dask_worker: Any
) -> dict[str, str]:
    """Returns each host's address. Workers that share a process are told apart by `site`."""
    if release != version("veilmesh"):
        raise InputError(f"it has veilmesh {version('veilmesh')}, not {release}")
    check_capacity(len(hosts))
    root = Path(tempfile.mkdtemp(prefix="veilmesh-"))
    opened = _sites[site] = Site(root, setup, dask_worker.ip, LEASE_S)
    addresses = {name: opened.address(name) for name in hosts}
    threading.Thread(target=_watch, args=(site,), daemon=True).start()
    return addresses


def _watch(site: str) -> None:
    with _sites[site] as opened:
        try:
            while True:
                for name, _ in opened.read_exits():
                    _exits.pop(f"{site}/{name}", threading.Event()).set()
        except EOFError:
            del _sites[site]
    _exits.pop(site, threading.Event()).set()


def renew(site: str) -> None:
    _sites[site].command()


def start(site: str, name: str, files: Mapping[str, bytes]) -> None:
    """A host that is started again keeps the folder that it has, with its ledger."""
    folder = _sites[site].root / name
    if not folder.exists():
        for relative, content in files.items():
            (folder / relative).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_private(folder / relative, content)
    _sites[site].start(name)


def kill(site: str, name: str) -> None:
    exited = _exits[f"{site}/{name}"] = threading.Event()
    _sites[site].command(name=name, signal=signal.SIGKILL)
    exited.wait(LEASE_S)


def freeze(site: str, name: str) -> None:
    _sites[site].command(name=name, signal=signal.SIGSTOP)


def outputs(site: str) -> dict[str, bytes]:
    root = _sites[site].root
    paths = [path for folder in root.glob("*") for path in output_files(folder)]
    paths += root.glob(f"*/{SNAPSHOT_FILE}")
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def close_site(site: str) -> None:
    closed = _exits[site] = threading.Event()
    _sites[site].command(stop=True)
    closed.wait(LEASE_S)
