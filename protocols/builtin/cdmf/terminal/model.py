"""A terminal's encrypted factors, in memory and as stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from veilmesh.protocols.builtin.cdmf.maths.blinded import Row
from veilmesh.protocols.builtin.cdmf.maths.examples import random_start
from veilmesh.protocols.builtin.cdmf.maths.layout import PUBLIC, Layout
from veilmesh.protocols.builtin.cdmf.terminal.member import Member
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext
from veilmesh.protocols.primitives.crypto.integers import from_bytes
from veilmesh.protocols.primitives.crypto.packing import SLOTS, to_fixed


class Vectors(Record, frozen=True, kw_only=True):
    """A ciphertext for each of some places."""

    places: list[int]
    ciphertexts: bytes


class Trace(Record, frozen=True, kw_only=True):
    """A batch of the last epoch. A v that only this batch changed is its rate · error · p."""

    slots: dict[int, int]  # of each such place's error
    errors: bytes
    user_entries: bytes


class StoredModel(Record, frozen=True, kw_only=True):
    user: bytes
    common: bytes
    public: Vectors
    private: Vectors
    traces: list[Trace]


class Gradient(Record, frozen=True, kw_only=True):
    """The last epoch's changes to u in training order, once for each lane they may travel in."""

    lanes: list[Vectors]


@dataclass
class Model:
    """A place's u is the group's common vector plus this terminal's own entry in `public`."""

    user: Ciphertext
    common: bytes  # the digest of the common vectors; empty for those that training starts from
    public: dict[int, Ciphertext]
    private: dict[int, Ciphertext]  # v, already in its lane. What is absent is zero
    traces: list[Trace] = field(default_factory=list)

    @classmethod
    def load(cls, cipher: Cipher, stored: StoredModel) -> "Model":
        public, private = (dict(entries(cipher, part)) for part in (stored.public, stored.private))
        return cls(cipher.load(stored.user)[0], stored.common, public, private, stored.traces)

    def stored(self, cipher: Cipher) -> StoredModel:
        public, private = (
            Vectors(places=list(part), ciphertexts=cipher.encode(part.values()))
            for part in (self.public, self.private)
        )
        user = cipher.encode([self.user])
        return StoredModel(
            user=user, common=self.common, public=public, private=private, traces=self.traces
        )

    def rows(
        self, cipher: Cipher, layout: Layout, common: bytes, places: Sequence[int]
    ) -> list[Row]:
        """`common` holds the common vectors, encoded; it is empty if they are all zero."""
        zero, width = cipher.embed(0), cipher.width
        rows: list[Row] = []
        for place in places:
            u = from_bytes(common[place * width : (place + 1) * width]) if common else zero
            if place in self.public:
                u = cipher.add(u, self.public[place])
            v = self.private.get(place, zero)
            rows.append([cipher.add(u, v)] if layout.row_size == 1 else [u, v])
        return rows


def entries(cipher: Cipher, vectors: Vectors) -> list[tuple[int, Ciphertext]]:
    return list(zip(vectors.places, cipher.load(vectors.ciphertexts), strict=True))


def add_to(cipher: Cipher, vectors: dict[int, Ciphertext], place: int, change: Ciphertext) -> None:
    vectors[place] = cipher.add(vectors[place], change) if place in vectors else change


def pack_vector(vector: Floats) -> int:
    return SLOTS.pack([to_fixed(value) for value in vector.tolist()])


def common_vectors(member: Member, digest: bytes) -> bytes:
    """The group's public vectors under that digest, encoded; empty if they are all zero."""
    if digest:
        return member.kept_factors(digest)
    if member.settings.init == "geo":
        return b""
    layout, cipher, seed = member.layout, member.cipher, member.terms.start_seed

    def start() -> bytes:
        vectors = random_start(member.places, layout.factors, Random(seed)) / layout.gains[PUBLIC]
        return cipher.encode(cipher.embed(pack_vector(vector)) for vector in vectors)

    return member.party.public.memo(("start", seed), start)
