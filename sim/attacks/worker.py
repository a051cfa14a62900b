"""One attack, in a process of its own."""

import pkgutil
import tempfile
import time
from pathlib import Path

import msgspec
import psutil

from veilmesh.sim.system.worker import work


class Request(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    location: str
    seed: int
    files: dict[str, str]
    answer_file: str


def carry_out(request: Request) -> None:
    from veilmesh.sim.attacks.base import Attack
    from veilmesh.sim.attacks.context import AttackContext
    from veilmesh.sim.attacks.table import Row

    attack: Attack = pkgutil.resolve_name(request.location)
    files = {kind: Path(path) for kind, path in request.files.items()}
    findings = list(attack(AttackContext(Path(tempfile.mkdtemp()), request.seed, files)))
    times = psutil.Process().cpu_times()
    cpu_s = time.process_time() + times.children_user + times.children_system
    row = Row(name=request.name, findings=findings, cpu_s=cpu_s)
    # Attacks work in NumPy, whose scalars are not Python's.
    encoded = msgspec.json.encode(row, enc_hook=lambda scalar: scalar.item())
    Path(request.answer_file).write_bytes(encoded)


if __name__ == "__main__":
    work(lambda fields, jobs: carry_out(Request(**fields)))
