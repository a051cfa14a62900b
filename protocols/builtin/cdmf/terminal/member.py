"""An enrolled terminal: its city, its group and its stage, which all its other parts consult."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

from veilmesh.protocols.builtin.cdmf.costs import Costs, allowances
from veilmesh.protocols.builtin.cdmf.maths.geography import Atlas, Home
from veilmesh.protocols.builtin.cdmf.maths.groups import friends_among
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout
from veilmesh.protocols.builtin.cdmf.messages import Terms
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.party import KEYSERVER, Party, Step
from veilmesh.protocols.core.records import Message, Record
from veilmesh.protocols.primitives.crypto.cipher import Cipher, NoCipher
from veilmesh.protocols.primitives.crypto.integers import from_bytes, gcd
from veilmesh.protocols.primitives.crypto.keys import PublicKey
from veilmesh.protocols.primitives.crypto.paillier import Paillier

M = TypeVar("M", bound=Message)


class Stage(Record, frozen=True, kw_only=True):
    """Once an epoch is begun nothing more is taken for earlier ones.

    Its inputs are then fixed, so doing it again after a crash masks the same values.
    """

    begun: int = 0  # one past the last epoch while recommending
    trained: int = 0


class Member:
    def __init__(
        self, party: Party, settings: CdmfSettings, atlas: Atlas, home: Home, terms: Terms
    ) -> None:
        self.party, self.settings, self.home, self.terms = party, settings, home, terms
        self.city = atlas.cities[home.city]
        self.places = len(self.city.items)
        self.layout = Layout(settings, terms.city_size)
        self.cipher = party.public.memo(("cipher", terms.n), lambda: cipher_of(settings, terms))
        self.costs = party.public.memo("costs", lambda: Costs(settings))
        self.group = frozenset(terms.group)
        self.friends = friends_among(party.run.friends, party.me, self.group)
        self.stage = party.restore("stage", Stage) or Stage()
        self.allowances = party.public.memo(
            "allowances", lambda: allowances(settings, len(party.run.users), atlas.largest)
        )

    def advance(self, stage: Stage) -> None:
        self.stage = stage
        self.party.checkpoint("stage", stage)

    def is_sharing(self, epoch: int) -> bool:
        """Whether this terminal has trained that epoch and not moved on."""
        return self.stage.begun == self.stage.trained == epoch > 0

    def check_sharing(self, epoch: int) -> None:
        if not self.is_sharing(epoch):
            raise Refused(f"it is not sharing the gradients of epoch {epoch}")

    def check_friend(self, terminal: int) -> None:
        if terminal not in self.friends:
            raise Refused("walks follow only friends in the same city")

    def check_members(self, terminals: Sequence[int]) -> None:
        if len(set(terminals)) != len(terminals) or not self.group.issuperset(terminals):
            raise Invalid("a list names someone twice, or someone outside the group")

    async def ask_keyserver(self, step: Step, message: Message, expect: type[M]) -> M:
        allow = self.allowances.training
        return await self.party.request(KEYSERVER, step, message, expect, allow=allow)

    def keep_factors(self, factors: bytes) -> bytes:
        """Store a group's public vectors once a host, and return their digest."""
        digest = hashlib.sha256(factors).digest()
        key = f"factors {digest.hex()}"

        def keep() -> bytes:
            self.party.public.keep(key, factors)
            return factors

        self.party.public.memo(key, keep)
        return digest

    def kept_factors(self, digest: bytes) -> bytes:
        key = f"factors {digest.hex()}"
        factors = self.party.public.memo(key, lambda: self.party.public.fetch(key, bytes))
        if factors is None:
            raise Refused("its store has lost the public vectors")
        return factors

    def forget_factors(self, digest: bytes) -> None:
        """Free the memory. The stored copy stays for terminals that lag behind."""
        self.party.public.forget(f"factors {digest.hex()}")


def cipher_of(settings: CdmfSettings, terms: Terms) -> Cipher:
    if settings.plaintext:
        return NoCipher(settings.modulus_bits)
    key = PublicKey(settings.key, from_bytes(terms.n), from_bytes(terms.h))
    if key.n.bit_length() != settings.modulus_bits:
        raise Invalid("the key server's key is not as long as the settings say")
    if gcd(key.h, key.n) != 1:
        raise Invalid("the key server's key cannot encrypt")
    return Paillier(key)
