"""Modelled CPU seconds, for the virtual clock and for deadlines."""

from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.primitives.crypto.keys import exponent_bits

POINT_S = 1e-4  # hashing an id to a point, or multiplying a point
CELL_S = 1e-6  # reading one cell of a table
RECOMMENDING_S = 1e-2  # one user's or group's forest, and a list
MARGIN = 10  # a deadline allows this many times the modelled seconds


class Costs:
    """Arithmetic on ciphertexts is counted in multiplications modulo n²."""

    def __init__(self, settings: MpaFrfSettings) -> None:
        self._bits = bits = settings.modulus_bits
        self._exponent = exponent_bits(settings.key, bits)
        self._unit = 2e-7 if settings.plaintext else 5.4e-6 * (bits / 2048) ** 1.64
        self.key_generation = 9_000 * self._unit * (bits / 2048) ** 2

    def encrypting(self, count: int) -> float:
        return count * self._unit * self._exponent / 10

    def checking(self, count: int) -> float:
        return count * self._unit

    def adding_up(self, labels: int, ciphertexts: int) -> float:
        return (labels + ciphertexts * self._bits) * self._unit + self.encrypting(ciphertexts)

    def decrypting(self, count: int) -> float:
        return count * self._unit * self._exponent / 4
