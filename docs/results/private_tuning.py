"""Validation scores of dp-places, cdmf's blend and dp-transitions, one constant at a time.

It reads training files and catalogues, and no test file.

python -m docs.results.private_tuning DATA
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from types import ModuleType
from unittest.mock import patch

from docs.results.twins import Log, Town
from veilmesh.protocols.builtin.cdmf.maths import geography as blend
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.places import PlacesSettings
from veilmesh.protocols.builtin.places import sums as places
from veilmesh.protocols.builtin.transitions import TransitionsSettings, collector
from veilmesh.protocols.builtin.transitions import sums as transitions
from veilmesh.protocols.primitives.learning import geography

Others = Mapping[tuple[ModuleType, str], Sequence[object]]

_SEEDS = range(100, 104)  # none of those that the results use
_REACH: Others = {(geography, "REACH_KM"): (0.03, 0.3)}
_PRIOR: Others = {(places, "CUT"): (1, 3), (places, "FLOOR"): (0.75, 3)}
_BLEND: Others = {(blend, "BLEND_FLOOR"): (0.003, 0.03, 0.1)}
_TRANSITIONS: Others = {
    (transitions, "RECENCY"): (0.55, 0.85),
    (transitions, "GAP"): (0.4, 0.8),
    (transitions, "STANDING_OUT"): (0, 3, 7),
    (transitions, "CUT"): (1, 2.5),
    (transitions, "WEIGHT"): (0.75, 3),
    (collector, "SHARES"): ((0.2, 0.8), (0.45, 0.55)),
}


def varied(others: Others) -> Iterator[str]:
    """Each change is in force until the next is asked for."""
    yield "as built"
    for (module, name), values in others.items():
        for value in values:
            with patch.object(module, name, value):
                yield f"{name} = {value}"


def show(protocol: str, change: str, scores: Mapping[str, float]) -> None:
    print(protocol, change, *(f"{name}: {score:.4f}" for name, score in scores.items()), sep=" | ")


def of_places(data: Path) -> None:
    def read() -> list[Town]:
        folders = sorted(data.glob("places/*"))
        return [Town(f / "train.csv", f / "places.csv", n) for n in range(3) for f in folders]

    def recalls(towns: Sequence[Town]) -> dict[str, float]:
        return {
            f"epsilon {epsilon}": fmean(
                town.dp_places(PlacesSettings(epsilon=epsilon), seed + 10 * number)
                for number, town in enumerate(towns)
                for seed in _SEEDS
            )
            for epsilon in (4, 8)
        }

    for change in varied(_REACH):
        show("dp-places", change, recalls(read()))
    towns = read()
    for change in varied(_PRIOR):
        show("dp-places", change, recalls(towns))
    trained = [(town, town.train_cdmf(_SEEDS[0])) for town in towns]
    for change in varied(_BLEND):
        settings = {name: CdmfSettings(ranking=name) for name in ("blended", "plain")}
        scores = {n: fmean(town.cdmf(s, own) for town, own in trained) for n, s in settings.items()}
        show("cdmf", change, scores)


def of_sequences(data: Path) -> None:
    small = [Log(data / "sequences/instruments/train.csv", back) for back in (1, 2)]
    large = Log(data / "sequences/beauty/train.csv.gz", 1)

    def hits(**options: int) -> dict[str, float]:
        settings = {e: TransitionsSettings(epsilon=e, **options) for e in (2, 4, 8)}
        return {
            f"Instruments at {e}": fmean(
                log.dp_transitions(own, s) for log in small for s in _SEEDS
            )
            for e, own in settings.items()
        } | {"Beauty at 4": large.dp_transitions(settings[4], _SEEDS[0])}

    for change in varied(_TRANSITIONS):
        show("dp-transitions", change, hits())
    for popular in (100, 500):
        show("dp-transitions", f"--popular {popular}", hits(popular=popular))


if __name__ == "__main__":
    of_places(Path(sys.argv[1]))
    of_sequences(Path(sys.argv[1]))
