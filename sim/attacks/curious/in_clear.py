"""Everyone searches their view of `mpa-frf` for the ids, values and labels that they lack."""

import hashlib
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from veilmesh.protocols.builtin.mpa_frf.messages import A, B
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.protocols.primitives.crypto.integers import from_bytes, split
from veilmesh.protocols.primitives.crypto.intersection import point_of
from veilmesh.protocols.runtime.probes.recorder import PUBLIC_FILE, transcript_name
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.curious.two_tables import Planted, labels_in, plant
from veilmesh.sim.attacks.curious.unprotected import ids_only_hashed, table_sent_along
from veilmesh.sim.attacks.curious.watching import record
from veilmesh.sim.experiment.transcripts import View

_NAME = "in-clear"
_SERVERS = (COLLECTOR, KEYSERVER)


class Found(NamedTuple):
    found: int
    sought: int

    def __str__(self) -> str:
        return f"{self.found:,} of {self.sought:,}"


Search = Callable[[Planted, Path], Found]


def attack(context: AttackContext, users: int = 400, **options: object) -> Iterator[Finding]:
    planted = plant(context, users, **options)
    folder = record(context, planted.job)

    def row(
        what: str, search: Search, against: str, fault: AbstractContextManager[object], **more: bool
    ) -> Finding:
        leaky = plant(context, users, **options | more | {"vertical_trees": 1})
        with fault:
            control = search(leaky, record(context, leaky.job))
        seen = search(planted, folder)
        caught = control.found == control.sought > 0
        return Finding(
            name=_NAME,
            target="mpa-frf",
            expected="none",
            observed=f"{what}: {seen}",
            holds=not seen.found,
            control=Control(against=against, observed=str(control), succeeded=caught),
        )

    yield row("ids outside the intersection found", find_ids, "ids only hashed", ids_only_hashed())
    yield row("B's values found", find_values, "B sends its table", table_sent_along())
    yield row("A's labels read", find_labels, "--plaintext", nullcontext(), plaintext=True)


def find_ids(planted: Planted, folder: Path) -> Found:
    """The servers may see no id at all."""

    def among(ids: Sequence[str], *parties: int) -> int:
        seen = _bytes_seen(folder, *parties)
        return sum(any(form in seen for form in _forms_of_id(id)) for id in ids)

    found = among(planted.only_a, B, *_SERVERS) + among(planted.only_b, A, *_SERVERS)
    found += among(planted.shared, *_SERVERS)
    return Found(found, len(planted.only_a) + len(planted.only_b))


def find_values(planted: Planted, folder: Path) -> Found:
    seen = _bytes_seen(folder, A, *_SERVERS)
    found = sum(any(form in seen for form in _forms_of_number(it)) for it in planted.amounts)
    return Found(found, len(planted.amounts))


def find_labels(planted: Planted, folder: Path) -> Found:
    """A label is read if the list of them was sent, or if its ciphertext has no randomness of its
    own. Modulo n, a ciphertext is its randomness alone."""
    message, labelled = labels_in(View(folder, B), len(planted.shared))
    seen = _bytes_seen(folder, B, *_SERVERS)
    lists = (planted.clusters, planted.clusters[labelled])
    if any(it.astype(kind).tobytes() in seen for it in lists for kind in ("i1", "<i4", "<i8")):
        return Found(len(labelled), len(labelled))
    ciphertexts = split(message.ciphertexts, len(message.ciphertexts) // len(labelled))
    covers = [c % from_bytes(message.n) for c in ciphertexts] if message.n else ciphertexts
    uses = Counter(covers)
    return Found(sum(uses[it] > 1 or it.bit_count() == 1 for it in covers), len(labelled))


def _bytes_seen(folder: Path, *parties: int) -> bytes:
    """Whole files, so that no field, step's name or decrypted value is passed over."""
    paths = (folder / name for name in (PUBLIC_FILE, *map(transcript_name, parties)))
    return b"".join(path.read_bytes() for path in paths if path.exists())


def _forms_of_id(id: str) -> list[bytes]:
    """Without a secret in it, a hash can be tried against any guess."""
    hashes = [hashlib.new(n, id.encode()).digest()[:8] for n in ("md5", "sha1", "sha256", "sha512")]
    return [id.encode(), point_of(id), *hashes, *(it.hex().encode() for it in hashes)]


def _forms_of_number(value: float) -> list[bytes]:
    return [str(value).encode(), struct.pack(">d", value), struct.pack("<d", value)]
