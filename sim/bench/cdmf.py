"""What one more encrypted training example costs a real run, beside the element-wise form."""

import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from rich.console import RenderableType
from rich.table import Table

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.interop import to_phe
from veilmesh.protocols.primitives.crypto.kernel import arithmetic
from veilmesh.protocols.primitives.crypto.keys import generate_key
from veilmesh.sim import generate
from veilmesh.sim.bench.elementwise import Elementwise, Factors
from veilmesh.sim.experiment.run import run
from veilmesh.sim.results.summary import Summary

_RATE = _PENALTY = 0.1
_TOLERANCE = 1e-6
# Both runs include the first epoch, which needs no key server, so it is in no figure.
_EPOCHS = (2, 6)


class Reference(msgspec.Struct, frozen=True, kw_only=True):
    examples: int
    cpu_ms: float  # this and the bytes are for one example
    keyserver_bytes: float
    largest_error: float  # against the same steps in floating point


class Marginal(msgspec.Struct, frozen=True, kw_only=True):
    examples: int  # how many more the longer run trained
    cpu_ms: float  # this and the bytes are for one example, over all processes
    keyserver_bytes: float
    peer_bytes: float


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    key_bits: int
    factors: int
    arithmetic: str  # the packed form's back end; `phe` always uses gmpy2
    elementwise: Reference
    packed: Marginal
    speedup: float


def measure(
    *, key_bits: int = 2048, factors: int = 10, users: int = 20, steps: int = 3
) -> Measurement:
    reference = measure_elementwise(key_bits, factors, steps)
    packed = measure_marginal(key_bits, factors, users)
    return Measurement(
        key_bits=key_bits,
        factors=factors,
        arithmetic=arithmetic().name,
        elementwise=reference,
        packed=packed,
        speedup=reference.cpu_ms / packed.cpu_ms,
    )


def measure_elementwise(key_bits: int, factors: int, steps: int) -> Reference:
    random = Random.from_seed(1, "element-wise")
    form = Elementwise(to_phe(generate_key("standard", key_bits, random)), random)
    user, public, private = random.uniform(3 * factors).reshape(3, factors) - 0.25
    encrypted = Factors(*(form.encrypt(vector.tolist()) for vector in (user, public, private)))
    targets = [(step + 1) % 2 for step in range(steps)]
    started = time.process_time()
    for target in targets:
        encrypted = form.step(encrypted, target, _RATE, _PENALTY)
    cpu_s = time.process_time() - started
    for target in targets:
        error = target - user @ (public + private)
        user, public, private = (
            user + _RATE * (error * (public + private) - _PENALTY * user),
            public + _RATE * (error * user - _PENALTY * public),
            private + _RATE * (error * user - _PENALTY * private),
        )
    opened = [form.decrypt(part) for part in (encrypted.user, encrypted.public, encrypted.private)]
    largest_error = float(np.abs(np.array(opened) - [user, public, private]).max())
    if not largest_error < _TOLERANCE:
        raise RunFailed(f"the element-wise form is off by {largest_error:g}")
    return Reference(
        examples=steps,
        cpu_ms=1000 * cpu_s / steps,
        keyserver_bytes=form.bytes_exchanged / steps,
        largest_error=largest_error,
    )


def measure_marginal(key_bits: int, factors: int, users: int) -> Marginal:
    """The difference between a short and a long run over processes, under the tree walk."""
    size = {"key_bits" if key_bits >= 2048 else "insecure_key_bits": key_bits}
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as folder:
        data = generate.checkins(Path(folder), users=users, places=150, visits=22, held_out=0)
        short, long = (
            run(
                "cdmf", data.train, items=data.items, engine="processes", hosts=2, seed=1,
                walk="tree", epochs=epochs, factors=factors, progress=None, **size,
            ).summary
            for epochs in _EPOCHS
        )  # fmt: skip
    examples = long.work["examples"] - short.work["examples"]
    cpu_s, keyserver_bytes, peer_bytes = (_totals(long) - _totals(short)) / examples
    return Marginal(
        examples=examples,
        cpu_ms=1000 * float(cpu_s),
        keyserver_bytes=float(keyserver_bytes),
        peer_bytes=float(peer_bytes),
    )


def _totals(summary: Summary) -> NDArray[np.float64]:
    links = summary.traffic.by_link
    cpu_s = sum(process.cpu_s for process in summary.processes)
    with_keyserver = links["terminal>keyserver"] + links["keyserver>terminal"]
    return np.array([cpu_s, with_keyserver, links["terminal>terminal"]])


def render(measurement: Measurement) -> RenderableType:
    reference, packed = measurement.elementwise, measurement.packed
    table = Table(
        title=f"One training example: {measurement.key_bits} bits, {measurement.factors} factors",
        caption=f"{measurement.speedup:,.0f}× less CPU. Packed: the difference of two runs over "
        "processes, with tree walk and network. Element-wise: the arithmetic alone.",
    )
    table.add_column("form")
    for heading in ("examples", "CPU ms", "kB, key server", "kB, peers"):
        table.add_column(heading, justify="right")
    for name, form, peers in (
        ("element-wise on phe", reference, "–"),
        (f"packed, on {measurement.arithmetic}", packed, f"{packed.peer_bytes / 1000:,.1f}"),
    ):
        figures = f"{form.examples:,}", f"{form.cpu_ms:,.2f}", f"{form.keyserver_bytes / 1000:,.1f}"
        table.add_row(name, *figures, peers)
    return table
