"""How the central recommenders' defaults were chosen. It reads training files and nothing else.

python -m docs.results.central_tuning TRAIN...
"""

import itertools
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import PAIRS
from veilmesh.sim.tasks import central, ranking

Split = tuple[central.Interactions, Mapping[str, set[str]]]

_FACTORS = _TOP = 10
_SPLITS = 3
_HELD_OUT = 0.1
GRIDS: Mapping[Callable[..., central.Scorer], Mapping[str, Sequence[float]]] = {
    central.mf: {"boost": (2, 4, 8, 16), "penalty": (16, 24, 32, 48, 64, 96)},
    central.bpr: {
        "rate": (0.3, 1, 3),
        "penalty": (0.05, 0.07, 0.1),
        "bias_penalty": (0.01, 0.03, 0.1),
    },
    central.ease: {"penalty": (10, 30, 50, 100, 300, 1000)},
}


def validation_splits(train: Path) -> Iterator[Split]:
    table = read_table(train, PAIRS)
    items = sorted(set(table.columns["item"]))
    for split in range(_SPLITS):
        kept, held = ranking.hold_out(table, _HELD_OUT, Random.from_seed(split, "validation"))
        yield central.Interactions.of(ranking.items_by_user(kept), items), held


def mean_recall(
    model: Callable[..., central.Scorer], chosen: Mapping[str, float], splits: Sequence[Split]
) -> float:
    recalls = []
    for seed, (seen, held) in enumerate(splits):
        fit = partial(model, **chosen)
        if model is not central.ease:
            fit = partial(fit, factors=_FACTORS, random=Random.from_seed(seed))
        metrics = ranking.ranking_metrics(seen.recommend(fit, _TOP), held, _TOP)
        recalls.append(metrics[f"recall@{_TOP}"])
    return statistics.fmean(recalls)


def main(trains: Sequence[str]) -> None:
    splits = [split for train in trains for split in validation_splits(Path(train))]
    for model, grid in GRIDS.items():
        for values in itertools.product(*grid.values()):
            chosen = dict(zip(grid, values, strict=True))
            print(model.__name__, chosen, f"{mean_recall(model, chosen, splits):.4f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
