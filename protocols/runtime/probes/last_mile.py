"""Where an experiment puts a network between a host and each of its terminals."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple


class Call(NamedTuple):
    """Names one request to one party, in every process."""

    asker: int
    round: int
    step: str
    tag: bytes
    recipient: int


class Leg(NamedTuple):
    """A message's way between one terminal and the network."""

    call: Call
    terminal: int
    leaving: bool
    size: int


class LastMile(ABC):
    @abstractmethod
    def carry(self, leg: Leg, arrive: Callable[[], None], lose: Callable[[str], None]) -> None:
        """Later, call `arrive`, or `lose` with the reason why the terminal is given up on."""
