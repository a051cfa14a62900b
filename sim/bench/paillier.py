"""Paillier's operations beside `phe` and, where it is installed, `sf-heu`."""

import importlib
import importlib.util
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import msgspec
from phe import EncryptedNumber
from rich.console import Group, RenderableType
from rich.table import Table

from veilmesh.protocols.core.arithmetic import BackEndName
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big
from veilmesh.protocols.primitives.crypto.interop import to_phe
from veilmesh.protocols.primitives.crypto.kernel import arithmetic, available
from veilmesh.protocols.primitives.crypto.keys import KeyKind, PrivateKey, generate_key
from veilmesh.protocols.primitives.crypto.packing import SLOTS
from veilmesh.protocols.primitives.crypto.paillier import Paillier, PaillierHolder

OPERATIONS = ("encrypt", "decrypt", "add", "scalar multiply", "packed dot")
BATCHED = ("encrypt", "key holder encrypts", "decrypt", "add", "check", "packed dot")
DEFAULT = "subgroup key"

_TERMS = 10
_VALUE_BITS = 14
_SCALAR_BITS = 62  # a rescaled mask; `sf-heu` takes nothing over 64
_ROUNDS = 5
_BATCH = 32


class Timings(msgspec.Struct, frozen=True, kw_only=True):
    setup_s: float  # the key, and the encryptions that come before the timed ones
    cpu_ms: dict[str, float]


class AtKeySize(msgspec.Struct, frozen=True, kw_only=True):
    key_bits: int
    multiplication_ms: float  # one modulo n², bare: the floor
    libraries: dict[str, Timings]  # one number a call
    batched: dict[str, dict[str, float]]  # by back end: CPU ms for each number in a batch


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    warm_up: int
    arithmetic: str  # the back end of our two rows in `libraries`
    sizes: list[AtKeySize]


@dataclass(frozen=True)
class Library:
    encrypt: Callable[[int], Any]
    decrypt: Callable[[Any], int]
    add: Callable[[Any, Any], Any]
    multiply: Callable[[Any, int], Any]
    own_dot: Callable[[Sequence[Any], Sequence[int]], Any] | None = None

    def dot(self, ciphertexts: Sequence[Any], scalars: Sequence[int]) -> Any:
        if self.own_dot:
            return self.own_dot(ciphertexts, scalars)
        return reduce(self.add, map(self.multiply, ciphertexts, scalars))


def measure(
    *, key_bits: Sequence[int] = (2048, 3072), warm_up: int = 2000, seconds: float = 0.2
) -> Measurement:
    """Our tables grow with use, so `warm_up` encryptions come first. Each timing gets `seconds`."""
    return Measurement(
        warm_up=warm_up,
        arithmetic=arithmetic().name,
        sizes=[_measure_size(bits, warm_up, seconds) for bits in key_bits],
    )


def _measure_size(bits: int, warm_up: int, seconds: float) -> AtKeySize:
    random = Random.from_seed(1, "paillier", bits)
    makers: dict[str, Callable[[], Library]] = {
        DEFAULT: lambda: _ours("subgroup", bits, warm_up, random),
        "standard key": lambda: _ours("standard", bits, warm_up, random),
        "phe": lambda: _phe(bits, random),
    }
    if importlib.util.find_spec("heu"):
        makers["sf-heu"] = lambda: _heu(bits)
    square = big(random.bits(2 * bits) | 1 << 2 * bits - 1)
    left, right = big(random.below(square)), big(random.below(square))
    work: dict[tuple[str, str], Callable[[], object]] = {("", ""): lambda: left * right % square}
    setup_s = {}
    for name, make in makers.items():
        started = time.process_time()
        library = make()
        setup_s[name] = time.process_time() - started
        operations = checked_operations(name, library, bits)
        work |= {(name, operation): call for operation, call in operations.items()}
    work |= checked_batches(generate_key("subgroup", bits, random), warm_up)
    # In rounds, so that a slow spell of the machine falls on every library alike.
    rounds = [
        {key: _ms(call, seconds / _ROUNDS) for key, call in work.items()} for _ in range(_ROUNDS)
    ]
    best = {key: min(timed[key] for timed in rounds) for key in work}
    return AtKeySize(
        key_bits=bits,
        multiplication_ms=best["", ""],
        libraries={
            name: Timings(setup_s=setup, cpu_ms={op: best[name, op] for op in OPERATIONS})
            for name, setup in setup_s.items()
        },
        batched={name: {op: best[name, op] / _BATCH for op in BATCHED} for name in available()},
    )


def checked_batches(key: PrivateKey, warm_up: int) -> dict[tuple[str, str], Callable[[], object]]:
    """Each back end's operations, if their bytes are those of gmpy2."""
    batches = {name: _batches(key, name, warm_up) for name in available()}
    for operation in BATCHED:
        results = {name: calls[operation]() for name, calls in batches.items()}
        for name, result in results.items():
            if result != results["gmpy2"]:
                raise RunFailed(f"{name} differs from gmpy2 in {operation}")
    return {(name, op): call for name, calls in batches.items() for op, call in calls.items()}


def _batches(key: PrivateKey, name: BackEndName, warm_up: int) -> dict[str, Callable[[], object]]:
    public, holder = Paillier(key.public, name), PaillierHolder(key, name)
    random = Random.from_seed(1, "batches")
    for cipher in (public, holder):
        cipher.encrypt_encoded([0] * warm_up, random)
    plain = [random.below(public.modulus) for _ in range(_BATCH)]
    sealed = public.load(encoded := public.encrypt_encoded(plain, random))
    rows = [(sealed * 2)[start : start + _TERMS] for start in range(_BATCH)]
    scalars = [random.bits(_SCALAR_BITS) for _ in range(_TERMS)]
    return {
        "encrypt": lambda: public.encrypt_encoded(plain, random),
        "key holder encrypts": lambda: holder.encrypt_encoded(plain, random),
        "decrypt": lambda: holder.decrypt(sealed),
        "add": lambda: public.add_encoded(encoded, encoded),
        "check": lambda: public.valid_encoded(encoded),
        "packed dot": lambda: public.dot_each(rows, scalars),
    }


def checked_operations(name: str, library: Library, bits: int) -> dict[str, Callable[[], object]]:
    """The same inputs for every library. A wrong result is an error, not a figure."""
    random, slots = Random.from_seed(1, "inputs"), SLOTS.capacity(bits)
    plain = [
        int(SLOTS.pack([random.bits(_VALUE_BITS) for _ in range(slots)])) for _ in range(_TERMS)
    ]
    scalars = [random.bits(_SCALAR_BITS) for _ in plain]
    sealed = [library.encrypt(plaintext) for plaintext in plain]
    cases: dict[str, tuple[Callable[[], object], int]] = {
        "encrypt": (lambda: library.encrypt(plain[0]), plain[0]),
        "add": (lambda: library.add(sealed[0], sealed[1]), plain[0] + plain[1]),
        "scalar multiply": (lambda: library.multiply(sealed[0], scalars[0]), plain[0] * scalars[0]),
        "packed dot": (
            lambda: library.dot(sealed, scalars),
            sum(value * scalar for value, scalar in zip(plain, scalars, strict=True)),
        ),
    }
    for operation, (call, expected) in cases.items():
        if library.decrypt(call()) != expected:
            raise RunFailed(f"{name} gave a wrong result for {operation}")
    calls = {operation: call for operation, (call, _) in cases.items()}
    return calls | {"decrypt": lambda: library.decrypt(sealed[0])}


def _ms(call: Callable[[], object], seconds: float) -> float:
    """Reads the clock ever less often, since a reading would weigh on an addition."""
    started, calls = time.process_time(), 0
    while (spent := time.process_time() - started) < seconds or not calls:
        more = calls // 2 + 1
        for _ in range(more):
            call()
        calls += more
    return 1000 * spent / calls


def _ours(kind: KeyKind, bits: int, warm_up: int, random: Random) -> Library:
    key = generate_key(kind, bits, random)
    public, holder = Paillier(key.public), PaillierHolder(key)
    public.encrypt_encoded([0] * warm_up, random)
    return Library(
        lambda plaintext: public.encrypt(plaintext, random),
        lambda ciphertext: holder.decrypt([ciphertext])[0],
        public.add,
        lambda ciphertext, scalar: public.dot([ciphertext], [scalar]),
        public.dot,
    )


def _phe(bits: int, random: Random) -> Library:
    """Its raw calls, which skip the encoding of floats."""
    key = to_phe(generate_key("standard", bits, random))
    number = EncryptedNumber(key.public_key, 1)
    return Library(
        key.public_key.raw_encrypt,
        key.raw_decrypt,
        number._raw_add,
        lambda ciphertext, scalar: EncryptedNumber(key.public_key, ciphertext)._raw_mul(scalar),
    )


def _heu(bits: int) -> Library:
    phe = importlib.import_module("heu").phe
    kit = phe.setup(phe.SchemaType.ZPaillier, bits)
    evaluator = kit.evaluator()
    return Library(
        kit.encryptor().encrypt_raw, kit.decryptor().decrypt_raw, evaluator.add, evaluator.mul
    )


def render(measurement: Measurement) -> RenderableType:
    return Group(
        *(table(size) for size in measurement.sizes for table in (_table, _batch_table)),
        f"One at a time, our two keys ran on {measurement.arithmetic}. "
        f"Encryption is by the public key, after {measurement.warm_up:,} others that count as "
        f"set-up. Scalars have {_SCALAR_BITS} bits; the dot product has {_TERMS} packed terms.",
    )


def _table(size: AtKeySize) -> Table:
    ours = size.libraries[DEFAULT].cpu_ms
    ratios = [
        f"{name} takes {theirs.cpu_ms['encrypt'] / ours['encrypt']:.1f}× as long as the {DEFAULT} "
        f"to encrypt, and {theirs.cpu_ms['decrypt'] / ours['decrypt']:.1f}× to decrypt."
        for name, theirs in size.libraries.items()
        if not name.endswith(" key")
    ]
    floor = f"A bare multiplication modulo n² takes {size.multiplication_ms:.4f} ms."
    table = Table(
        title=f"CPU ms at {size.key_bits} bits, one at a time", caption="\n".join([floor, *ratios])
    )
    table.add_column("", no_wrap=True)
    for heading in (*OPERATIONS, "set-up, s"):
        table.add_column(heading, justify="right")
    for name, timings in size.libraries.items():
        figures = (f"{timings.cpu_ms[operation]:.3g}" for operation in OPERATIONS)
        table.add_row(name, *figures, f"{timings.setup_s:.2f}")
    return table


def _batch_table(size: AtKeySize) -> Table:
    table = Table(title=f"CPU ms for each of a batch of {_BATCH}, with the {DEFAULT}")
    table.add_column("back end", no_wrap=True)
    for heading in BATCHED:
        table.add_column(heading, justify="right")
    for name, cpu_ms in size.batched.items():
        table.add_row(name, *(f"{cpu_ms[operation]:.3g}" for operation in BATCHED))
    return table
