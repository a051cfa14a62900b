"""Two small organisations' files, and runs between them."""

import csv
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.mpa_frf import MPA_FRF, tastes
from veilmesh.protocols.builtin.mpa_frf.forest.tree import Tree
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.generate import cars
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve

QUICK = {"engine": "virtual", "seed": 1, "insecure_key_bits": 256, "vertical_trees": 3}
QUICK |= {"trees": 1, "depth": 1}  # no test here reads the recommendations closely


def make_files(folder, users=100):
    return cars.tastes(folder, users=users, rows=12 * users, items=60)


def options_for(files, **options):
    return {"items": files.items, "partner": files.partner, **QUICK, **options}


def job_for(files, **options):
    given = resolve(MPA_FRF, RunOptions, options_for(files, **options))
    return prepare(MPA_FRF, read_table(files.train, MPA_FRF.schema), *given)[2]


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@contextmanager
def spying():
    """On the virtual engine: the forest's votes, and the groups that A recommends by."""
    seen, votes, start = SimpleNamespace(votes=0), Tree.votes, tastes.Recommender.__init__

    async def voting(tree):
        found = await votes(tree)
        seen.votes = seen.votes + found
        return found

    def starting(recommender, history, groups, *rest):
        seen.groups = np.array(groups)
        start(recommender, history, groups, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tree, "votes", voting)
        patch.setattr(tastes.Recommender, "__init__", starting)
        yield seen
