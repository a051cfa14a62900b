"""Any message as numbers, read in every way in which it might give something away."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veilmesh.protocols.core.arrays import Floats, Indices

Path = tuple[Hashable, ...]
View = dict[Path, Floats]  # what is absent, or past an array's end, counts as 0

_LARGEST = 1e30  # so that squares and their sums stay finite
_LARGEST_PLACE = 1 << 20
_MOST_COLUMNS = 200
_SAME_NOISE = 0.99  # a correlation
_ONE = np.ones(1)


def features(path: Path, value: Any) -> Iterator[tuple[Path, Floats]]:
    """`value` is made of built-in types, as msgpack decodes them."""
    if isinstance(value, int | float):
        yield path, _numbers([value])
        return
    if value is None or isinstance(value, str):
        yield (*path, "is", value), _ONE
        return
    if not isinstance(value, bytes | list | tuple | dict):
        yield from features(path, str(value))
        return
    yield (*path, "length"), _numbers([len(value)])
    if isinstance(value, bytes):
        yield (*path, "bits"), _numbers(np.unpackbits(np.frombuffer(value, np.uint8)))
        for word in map(np.dtype, ("u1", "<i2", "<i4", "<i8", "<f4", "<f8")):
            if len(value) % word.itemsize == 0:
                yield from _array((*path, word.str), np.frombuffer(value, word))
    elif isinstance(value, dict):
        for key, each in value.items():
            yield (*path, "has", key), _ONE
            yield from features((*path, key), each)
    elif all(isinstance(each, int | float) for each in value):
        yield from _array(path, np.array(value))
    else:
        for at, each in enumerate(value):
            yield from features((*path, at), each)
            if isinstance(each, str):
                yield (*path, "has", each), _ONE


def _array(path: Path, values: Any) -> Iterator[tuple[Path, Floats]]:
    """By position, and as the set of places that whole numbers may be."""
    yield path, _numbers(values)
    if values.dtype.kind in "iu":
        places = values[(values >= 0) & (values.astype(np.float64) < _LARGEST_PLACE)]
        yield (*path, "places"), _numbers(np.bincount(places.astype(np.intp)))


def _numbers(values: ArrayLike) -> Floats:
    with np.errstate(invalid="ignore"):  # bytes can spell a signalling NaN
        floats = np.asarray(values, np.float64)
        numbers: Floats = np.nan_to_num(floats, nan=_LARGEST).clip(-_LARGEST, _LARGEST)
    return numbers


def _padded(values: Floats | None, size: int) -> Floats:
    padded = np.zeros(size)
    if values is not None:
        padded[: len(values)] = values[:size]
    return padded


class Differences:
    """Which numbers differ most steadily between the two inputs' views, under the same keys."""

    def __init__(self) -> None:
        self._sums: dict[Path, tuple[Floats, Floats]] = {}  # of the gaps, and of their squares

    def add(self, present: View, absent: View) -> None:
        for path in {**present, **absent}:
            one, other = present.get(path), absent.get(path)
            sums, squares = self._sums.get(path, (None, None))
            size = max(len(each) for each in (one, other, sums) if each is not None)
            if (gaps := _padded(one, size) - _padded(other, size)).any():
                self._sums[path] = _padded(sums, size) + gaps, _padded(squares, size) + gaps**2

    def columns(self) -> dict[Path, Indices]:
        """Empty if the views were always the same."""
        steadiness = {
            path: np.where(squares > 0, np.abs(sums) / np.sqrt(squares + 1e-300), -1)
            for path, (sums, squares) in self._sums.items()
        }
        ranked = [
            (float(each[at]), path, at)
            for path, each in steadiness.items()
            for at in np.argsort(-each, kind="stable")[:_MOST_COLUMNS].tolist()
            if each[at] >= 0
        ]
        chosen: dict[Path, list[int]] = {}
        for _, path, at in sorted(ranked, key=lambda entry: -entry[0])[:_MOST_COLUMNS]:
            chosen.setdefault(path, []).append(at)
        return {path: np.array(places) for path, places in chosen.items()}


def row_of(view: View, columns: Mapping[Path, Indices]) -> Floats:
    return np.concatenate(
        [_padded(view.get(path), places.max() + 1)[places] for path, places in columns.items()]
    )


def with_shared_noise_cancelled(present: Floats, absent: Floats) -> tuple[Floats, Floats]:
    """Adds the differences of columns that have the same noise, as when a stream is used twice.

    They are chosen on the first half of the trials, on which no event is counted.
    """
    sides = [side[: len(side) // 2] for side in (present, absent)]
    noise = np.concatenate([side - side.mean(0) for side in sides])
    scale = 1 / np.where((spread := noise.std(0)) > 0, spread, np.inf)
    correlation = (noise * scale).T @ (noise * scale) / len(noise)
    sign, shift = np.sign(correlation), (sides[0] - sides[1]).mean(0) * scale
    left_over = np.abs(shift[:, None] - sign * shift) * (np.abs(correlation) > _SAME_NOISE)
    first = np.flatnonzero(left_over.max(1) > 0)
    second = left_over.argmax(1)[first]

    def widened(side: Floats) -> Floats:
        scaled = side * scale
        return np.hstack([side, scaled[:, first] - sign[first, second] * scaled[:, second]])

    return widened(present), widened(absent)
