"""An experiment's tables, put in the working directory: the user's own, or generated ones."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from veilmesh.sim import generate
from veilmesh.sim.compose.choices import Experiment
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.options.resolve import for_organisations
from veilmesh.sim.tasks import find_task, friends_option

Tables = Mapping[str, Path]  # "data", and side tables by their option


def copied(names: Tables, opened: Mapping[str, BinaryIO]) -> Tables:
    """Copies keep their relative names, so that an error names a file as the user wrote it."""
    for purpose, name in names.items():
        name.parent.mkdir(parents=True, exist_ok=True)
        with opened[purpose] as source, name.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    return names


def generated(experiment: Experiment) -> Tables:
    """`init` and the experimenter each generate the data, and get the same."""
    folder = Path("generated")
    if friends_option(experiment.protocol) == "friends":
        made = generate.ratings(folder)
        return made.tables | {"friends": made.friends}
    return find_task(experiment.protocol).sample(folder)


def submit_options(
    experiment: Experiment, tables: Tables, out: Path | None = None
) -> SubmitOptions:
    options = SubmitOptions(
        score_with=tables["data"],
        labels=tables.get("labels"),
        items=tables.get("items"),
        test=tables.get("test"),
        partner=tables.get("partner"),
        friends=tables.get("friends"),
        out=out,
        **experiment.reading,
    )
    return for_organisations(experiment.protocol, options)
