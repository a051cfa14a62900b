"""Modelled CPU seconds, for the virtual clock and for deadlines."""

from veilmesh.protocols.primitives.learning.schedule import scanning, slowly

_BUSY_USER = 100  # rows: nobody is told how many others have
# A terminal waits a whole deadline for a stalled friend, so the collector must wait longer.
_AFTER_FRIENDS_S = 30.0

CALIBRATING = 0.1


def fitting(rows: int, factors: int) -> float:
    """A forward pass over this many items and friends."""
    return 1.2e-4 + 1e-8 * rows * factors


def training(rows: int, factors: int) -> float:
    return 2.5 * fitting(rows, factors)


def allowance(terminals: int, factors: int, entries: int) -> float:
    """Extra seconds for a round, were all its terminals on one slow core."""
    work = terminals * (training(_BUSY_USER, factors) + scanning(entries))
    return _AFTER_FRIENDS_S + slowly(work, 8 * entries)


def paper_training(rows: int, factors: int) -> float:
    return 4 * fitting(rows, factors)
