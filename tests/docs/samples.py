"""Small tables under the names that each page's examples use."""

import shutil

from tests.support import ROOT
from veilmesh.sim import generate
from veilmesh.sim.generate import sequences
from veilmesh.sim.generate.cars import tastes


def _graph(folder):
    made = generate.graph(folder, nodes=90, communities=3)
    for path in (made.edges, made.labels):
        path.with_suffix(".txt").write_text(path.read_text().replace(",", " "))


def _places(folder):
    made = generate.checkins(folder, users=6, places=30, visits=4)
    shutil.copy(made.train, folder / "checkins.csv")


def _own_benchmark(folder):
    generate.checkins(folder, users=50, places=30, visits=4)
    (folder / "mine.toml").write_text("delay_ms = 50\n")
    (folder / "run.toml").write_text("epochs = 1\n")


def _ratings(folder):
    made = generate.ratings(folder, users=30)
    shutil.copy(made.friends, folder / "trust.csv")
    rows = (line.split(",") for line in made.train.read_text().splitlines()[1:])
    log = "".join(f"{user},{item},{round(float(rating))}\n" for user, item, rating in rows)
    (folder / "activity.csv").write_text("user,item,views\n" + log)


def _choices(folder):
    generate.choices(folder, users=60)


def _tastes(folder):
    tastes(folder, users=24, rows=200, items=50)


_BESIDE_THE_GRAPH = {
    "benchmarks": _own_benchmark,
    "devices": _ratings,
    "dp-bias": _ratings,
    "secure-sum": _ratings,
    "dp-mf": _ratings,
    "fesog": _ratings,
    "dp-cooccurrence": _choices,
    "dp-transitions": lambda folder: sequences(folder, users=30, items=16, each=4),
    "mirec": lambda folder: sequences(folder, users=6, items=16, each=4),
    "mpa-frf": _tastes,
    "noisy-cells": _tastes,
    "tutorial": _choices,
    "examples": lambda folder: shutil.copytree(ROOT / "docs/examples", folder / "docs/examples"),
}


def lay_out(page, folder):
    _graph(folder)
    _BESIDE_THE_GRAPH.get(page, _places)(folder)
