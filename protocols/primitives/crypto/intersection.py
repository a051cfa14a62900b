"""Private set intersection, by Diffie–Hellman on ristretto255.

Each side hashes its ids to points, multiplies them by a secret, and multiplies the other's by it
too. Ids that both hold end as equal points. Under the decisional Diffie–Hellman assumption the
rest look random, so a side that follows the protocol learns the shared ids and the other's count.
"""

import hashlib
from collections.abc import Collection, Sequence

from veilmesh.protocols.core import sodium
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random

POINT_BYTES = 32
MOST_IDS = 1_000_000


def point_of(id: str) -> bytes:
    return sodium.point_from_hash(hashlib.sha512(encode(("veilmesh intersection", id))).digest())


class Blinder:
    """One side of one intersection. `random` must serve no other."""

    def __init__(self, ids: Collection[str], random: Random) -> None:
        self._secret = sodium.reduce_scalar(random.token(64))
        listed = sorted(set(ids))
        # In any order of its own, a shared id's place would say something of its neighbours.
        self.ids = [listed[at] for at in random.permutation(len(listed))]

    def offer(self) -> bytes:
        """A point for each of `ids`."""
        return b"".join([sodium.multiply(self._secret, point_of(id)) for id in self.ids])

    def countersign(self, offer: bytes) -> bytes:
        """The other side's points under both secrets, in its order. Raises `Invalid`."""
        try:
            return b"".join([sodium.multiply(self._secret, point) for point in _points(offer)])
        except RuntimeError:
            raise Invalid("a blinded id is not a point of the group") from None

    def match(self, countersigned: bytes, offer: bytes) -> dict[int, str]:
        """The shared ids, by their place in the other side's offer, in its order."""
        own = _points(countersigned)
        if len(own) != len(self.ids):
            raise Invalid("not every blinded id came back")
        ids = dict(zip(own, self.ids, strict=True))
        theirs = _points(self.countersign(offer))
        return {place: ids[point] for place, point in enumerate(theirs) if point in ids}

    def confirm(self, places: Sequence[int], proof: bytes) -> list[str]:
        """The ids that the other side matched, if it shows that it knows each of them."""
        if list(places) != sorted(set(places)) or not all(0 <= p < len(self.ids) for p in places):
            raise Invalid("the shared ids' places are out of order or out of range")
        shared = [self.ids[place] for place in places]
        if proof != proof_of(shared):
            raise Invalid("it claims ids that it does not know")
        return shared


def proof_of(shared: Sequence[str]) -> bytes:
    return hashlib.sha256(encode(("veilmesh shared ids", shared))).digest()


def _points(data: bytes) -> list[bytes]:
    if len(data) % POINT_BYTES or len(data) > MOST_IDS * POINT_BYTES:
        raise Invalid(f"blinded ids have {POINT_BYTES} bytes each, and are at most {MOST_IDS:,}")
    points = [data[at : at + POINT_BYTES] for at in range(0, len(data), POINT_BYTES)]
    if len(set(points)) < len(points):
        raise Invalid("a blinded id is repeated")
    return points
