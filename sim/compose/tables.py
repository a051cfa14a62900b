"""An experiment's tables, put in the working directory: the user's own, or generated ones."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim import generate
from veilmesh.sim.compose.choices import Experiment
from veilmesh.sim.generate import sequences
from veilmesh.sim.options import SubmitOptions

Tables = Mapping[str, Path]  # "data", and any of "labels", "items" and "test"

_SEED = 0  # init and the experimenter each generate the data, and must get the same
_SPLITS = {"ratings": generate.ratings, "top-n": generate.choices, "sequences": sequences}


def copied(names: Tables, opened: Mapping[str, BinaryIO]) -> Tables:
    """Copies keep their relative names, so that an error names a file as the user wrote it."""
    for purpose, name in names.items():
        name.parent.mkdir(parents=True, exist_ok=True)
        with opened[purpose] as source, name.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    return names


def generated(experiment: Experiment) -> Tables:
    protocol, folder = experiment.protocol, Path("generated")
    if protocol.task == "clustering":
        graph = generate.graph(folder, seed=_SEED)
        return {"data": graph.edges, "labels": graph.labels}
    if protocol.task == "places":
        visits = generate.checkins(folder, seed=_SEED)
        return {"data": visits.train, "items": visits.items, "test": visits.test}
    if protocol.task in _SPLITS:
        split = _SPLITS[protocol.task](folder, seed=_SEED)
        return {"data": split.train, "items": split.items, "test": split.test}
    raise InputError(f"there is no generated data for {protocol.name}; set VEILMESH_DATA")


def submit_options(tables: Tables, out: Path | None = None) -> SubmitOptions:
    return SubmitOptions(
        score_with=tables["data"],
        labels=tables.get("labels"),
        items=tables.get("items"),
        test=tables.get("test"),
        out=out,
    )
