"""Models after some epochs, kept for a learning curve. They stay in their own role's folder."""

import msgspec

SNAPSHOT_FILE = "snapshots.msgpack"
MOST_EPOCHS = 12


class Snapshot(msgspec.Struct, frozen=True, array_like=True, gc=False):
    epoch: int
    party: int
    state: bytes


def is_kept(epoch: int, epochs: int) -> bool:
    """The first epoch, the last, and others evenly between."""
    return epoch == 1 or epoch * MOST_EPOCHS // epochs > (epoch - 1) * MOST_EPOCHS // epochs
