"""What the models of training's costs have in common."""

_SLOWEST_MACHINE = 20  # times the modelled cost
_BYTES_PER_S = 125_000  # the slowest link that a run should survive


def scanning(entries: int) -> float:
    """CPU seconds for one pass over an array: to check, rank or update it."""
    return 1e-9 * entries


def slowly(cpu_s: float, size: int) -> float:
    """Seconds for this work on one slow core, and this many bytes on one slow link."""
    return _SLOWEST_MACHINE * cpu_s + size / _BYTES_PER_S
