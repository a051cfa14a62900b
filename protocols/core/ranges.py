"""The ranges in which settings must lie."""

from collections.abc import Mapping

from veilmesh.protocols.core.errors import InputError

Range = tuple[float, float]

TOP: Range = (1, 10_000)  # recommendations for one user


def check_ranges(settings: object, ranges: Mapping[str, Range]) -> None:
    """Raise `InputError` for a field outside its range, as NaN is. None is in every range."""
    for name, (low, high) in ranges.items():
        value = getattr(settings, name)
        if value is not None and not low <= value <= high:
            raise InputError(
                f"--{name.replace('_', '-')} must be from {low:,} to {high:,}, not {value}"
            )
