"""Running the attacks, a few at a time."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.attacks import ATTACKS, worker
from veilmesh.sim.attacks.context import SCHEMAS
from veilmesh.sim.attacks.table import Row, Table
from veilmesh.sim.system.pool import Failure, run_all


def check(names: Sequence[str], files: Mapping[str, Path]) -> None:
    """A bad name or table is one message now, and not a failure of every attack."""
    for name in names:
        if name not in ATTACKS:
            raise InputError(f"unknown attack {name!r}; choose from {', '.join(ATTACKS)}")
    for kind, path in files.items():
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a plain file, which every attack could read anew")
        read_table(path, SCHEMAS[kind])


def run_attacks(
    names: Sequence[str],
    files: Mapping[str, Path],
    seed: int,
    jobs: int,
    say: Callable[[str], None],
) -> Table:
    began = time.monotonic()
    chosen = [name for name in ATTACKS if name in names or not names]
    rows: dict[str, Row] = {}

    def ended(request: worker.Request, failure: Failure | None) -> None:
        if failure is None:
            row = msgspec.json.decode(Path(request.answer_file).read_bytes(), type=Row)
        else:
            row = Row(name=request.name, failure=failure.cause)
        entry = ATTACKS[request.name]
        rows[request.name] = msgspec.structs.replace(row, tries=entry.tries, promise=entry.promise)
        say(f"[{len(rows)}/{len(chosen)}] {row.name}: {row.failure or 'finished'}")

    with tempfile.TemporaryDirectory(prefix="veilmesh-") as folder:
        requests = [
            worker.Request(
                name=name,
                location=ATTACKS[name].location,
                seed=seed,
                files={kind: str(path) for kind, path in files.items()},
                answer_file=f"{folder}/{name}.json",
            )
            for name in sorted(chosen, key=lambda name: -ATTACKS[name].cpu_s)
        ]
        run_all(worker.__name__, requests, jobs, ended)
    return Table(
        seed=seed,
        files={kind: path.name for kind, path in files.items()},
        wall_s=time.monotonic() - began,
        attacks=[rows[name] for name in chosen],
        not_chosen=[name for name in ATTACKS if name not in chosen],
    )
