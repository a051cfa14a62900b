"""Models that were saved in format 1 give the lists that their runs gave."""

from pathlib import Path

import pandas
import pytest

from tests.support import wide
from veilmesh.peers import Model

SAVED = Path(__file__).with_name("v1") / "models"


@pytest.mark.parametrize(
    "protocol",
    [
        *("dp-bias", "dp-mf", "dp-cooccurrence", "dp-places", "dp-transitions"),
        *map(wide, ("fesog", "mirec")),
    ],
)
def test_it_still_recommends(protocol):
    model = Model(SAVED / f"{protocol}.veilmesh")
    rows, lists = (
        pandas.read_csv(SAVED / name, dtype=str).query(f"protocol == {protocol!r}")
        for name in ("rows.csv", "lists.csv")
    )
    assert (model.protocol, len(model.run), len(lists)) == (protocol, 16, 3)
    assert model.recommend(rows.drop(columns="protocol").dropna(axis=1), 3) == [*lists["item"]]
