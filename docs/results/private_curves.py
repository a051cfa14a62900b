"""Quality against epsilon for dp-places and dp-transitions, and cdmf's two rankings, by the twins.

It writes private.csv and two plots beside itself.

python -m docs.results.private_curves DATA
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from docs.results.twins import Log, Town
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.places import PlacesSettings
from veilmesh.protocols.builtin.transitions import TransitionsSettings

HERE = Path(__file__).parent
EPSILONS = (0.5, 1, 2, 4, 8, 16)
SEEDS = range(1, 6)
MEAN = "mean of the cities"
Row = tuple[str, str, float, int, float]  # data, method, epsilon, seed, score


def of_places(folder: Path) -> Iterator[Row]:
    name, town = folder.name, Town(folder / "train.csv", folder / "places.csv", folder / "test.csv")
    for seed in SEEDS:
        for unit in ("user", "place"):
            for epsilon in EPSILONS:
                recall = town.dp_places(PlacesSettings(epsilon=epsilon, unit=unit), seed)
                yield name, f"dp-places --unit {unit}", epsilon, seed, recall
        trained = town.train_cdmf(seed)
        for ranking in ("blended", "plain"):
            recall = town.cdmf(CdmfSettings(ranking=ranking), trained)
            yield name, f"cdmf --ranking {ranking}", np.inf, seed, recall
        for baseline, recall in town.baselines().items():
            yield name, baseline, np.inf, seed, recall


def of_sequences(folder: Path) -> Iterator[Row]:
    log = Log(next(folder.glob("train.csv*")), next(folder.glob("test.csv*")))
    for seed in SEEDS:
        for epsilon in EPSILONS:
            hits = log.dp_transitions(TransitionsSettings(epsilon=epsilon), seed)
            yield folder.name, "dp-transitions", epsilon, seed, hits
        yield folder.name, "popularity", np.inf, seed, log.popularity()


def summarised(runs: pandas.DataFrame) -> pandas.DataFrame:
    """The mean over seeds, and half the width of its 95% interval."""
    scores = runs.groupby(["data", "method", "epsilon"], sort=False).score
    half = scores.sem() * stats.t.ppf(0.975, len(SEEDS) - 1)
    return pandas.DataFrame({"mean": scores.mean(), "half_width": half}).reset_index()


def draw(table: pandas.DataFrame, metric: str, name: str, columns: int) -> None:
    rows = table.data.nunique() // columns
    figure = Figure(figsize=(9, 2.7 * rows + 0.6), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, (data, own) in zip(panels, table.groupby("data", sort=False), strict=True):
        _panel(axes, own)
        axes.set(title=data, xlabel="epsilon", ylabel=metric)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(HERE / name, dpi=90)


def _panel(axes: Axes, table: pandas.DataFrame) -> None:
    for number, (method, own) in enumerate(table.groupby("method", sort=False)):
        style = {"label": method, "color": f"C{number}"}
        if len(own) > 1:
            axes.errorbar(own.epsilon, own["mean"], own.half_width, marker="o", ms=3, **style)
        else:
            axes.axhline(own["mean"].item(), linestyle="--", linewidth=1, **style)
    axes.set_xscale("log", base=2)
    axes.set_xticks(EPSILONS, map(str, EPSILONS))
    axes.set_ylim(bottom=0)


def main(data: Path) -> None:
    columns = ["data", "method", "epsilon", "seed", "score"]
    cities, logs = (
        pandas.DataFrame([row for f in sorted(data.glob(kind)) for row in read(f)], columns=columns)
        for kind, read in (("places/*", of_places), ("sequences/*", of_sequences))
    )
    means = cities.groupby(columns[1:4], sort=False).score.mean().reset_index().assign(data=MEAN)
    cities, logs = summarised(pandas.concat([cities, means])), summarised(logs)
    draw(cities[cities.method != "cdmf --ranking plain"], "recall@10", "places-epsilon.png", 3)
    draw(logs, "HR@5", "sequences-epsilon.png", 2)
    pandas.concat([cities, logs]).to_csv(HERE / "private.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
