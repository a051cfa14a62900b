"""Tiny runs of every protocol, and of each variant that talks in another way."""

from dataclasses import dataclass
from functools import cache

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import registry
from veilmesh.sim import generate
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.generate import cars, sequences
from veilmesh.sim.options.fields import FIXED_BY_PARTNER, RunOptions
from veilmesh.sim.options.resolve import resolve

USERS = 9
_CDMF = {"insecure_key_bits": 256, "factors": 2, "min_cohort": 2, "epochs": 1, "public_rate": 0.3}
_ONE_PARCEL = {"insecure_key_bits": 384, "negatives": 1}  # holds all of a user's gradient
_FESOG = {"factors": 2, "epochs": 2, "min_cohort": 2}
_SERVERS = {"keyservers": 3, "noise": "every-server"}
_TRANSITIONS = {"min_cohort": 2, "popular": 4}
_MPA_FRF = {"insecure_key_bits": 256, "vertical_trees": 3, "groups": 2, "trees": 1}
_MIREC = {"factors": 4, "epochs": 1, "refit": 1, "min_cohort": 2, "cohort": 5, "max_length": 4}


@dataclass(frozen=True, eq=False)
class Case:
    protocol: str
    data: str
    options: dict


CASES = {
    "dgc-ldp": Case("dgc-ldp", "large graph", {"epsilon": 2}),
    "dgc-ldp undirected": Case("dgc-ldp", "graph", {"undirected": True}),
    "dgc-ldp one end": Case("dgc-ldp", "graph", {"undirected": True, "one_end": True}),
    "lf-gdpr": Case("lf-gdpr", "graph", {}),
    "ldpgen": Case("ldpgen", "graph", {"clusters": 2}),
    "dp-mf input": Case("dp-mf", "ratings", {"negatives": "thompson"}),
    "dp-mf gradient": Case("dp-mf", "ratings", {"perturb": "gradient", "epochs": 3}),
    "dp-bias": Case("dp-bias", "ratings", {"min_cohort": 2, "epsilon": 20}),
    "dp-bias servers": Case("dp-bias", "ratings", _SERVERS | {"min_cohort": 2, "epsilon": 1e4}),
    "dp-bias unproved": Case("dp-bias", "ratings", {"min_cohort": 2, "no_proofs": True}),
    "dp-cooccurrence": Case("dp-cooccurrence", "choices", {"min_cohort": 2, "epsilon": 20}),
    "dp-places": Case("dp-places", "checkins", {"min_cohort": 2, "epsilon": 20}),
    "dp-places place": Case("dp-places", "checkins", {"min_cohort": 2, "unit": "place"}),
    "dp-transitions": Case("dp-transitions", "sequences", _TRANSITIONS | {"epsilon": 200}),
    "dp-transitions drowned": Case("dp-transitions", "sequences", _TRANSITIONS),
    "fesog": Case("fesog", "social", _FESOG | {"cohort": 5, "min_raters": 1}),
    "fesog servers": Case("fesog", "ratings", _FESOG | {"keyservers": 2, "min_raters": 1}),
    "fesog epsilon": Case("fesog", "ratings", _FESOG | {"epsilon": 20}),
    "fesog paper": Case("fesog", "social", _FESOG | {"preset": "paper", "pseudo_items": 2}),
    "mirec": Case("mirec", "sequences", _MIREC),
    "cdmf tour": Case("cdmf", "checkins", _CDMF),
    "cdmf ring": Case("cdmf", "checkins", _CDMF | {"topology": "ring", "epochs": 2}),
    "cdmf tree": Case("cdmf", "checkins", _CDMF | _ONE_PARCEL | {"walk": "tree", "walk_steps": 2}),
    "mpa-frf": Case("mpa-frf", "tastes", _MPA_FRF),
    "mpa-frf epsilon": Case("mpa-frf", "tastes", _MPA_FRF | {"epsilon": 2}),
}


@cache
def _read(path, protocol):
    return read_table(path, registry.find(protocol).schema)


class Bench:
    """Generated data, from which it makes jobs as `veilmesh run` would."""

    def __init__(self, folder, users=1, items=1):
        """`users` and `items` multiply its size."""
        people, stock = USERS * users, 10 * items
        ratings = generate.ratings(folder / "ratings", users=people, items=stock, each=4)
        choices = generate.choices(folder / "choices", users=people, items=stock, each=4)
        checkins = generate.checkins(
            folder / "checkins", users=6 * users, places=stock, visits=2, held_out=1
        )
        ordered = sequences(folder / "sequences", users=people, items=stock + 2, each=4)
        rated = {"items": ratings.items, "scale": "1:5"}
        sold = cars.tastes(folder / "tastes", users=50, rows=700, items=60)
        self._data = {
            "tastes": (sold.train, {"items": sold.items, "partner": sold.partner}),
            "graph": (generate.graph(folder / "few", nodes=people, communities=2).edges, {}),
            # Past the smallest core, so that it has degrees and waves.
            "large graph": (generate.graph(folder / "many", nodes=120, communities=2).edges, {}),
            "ratings": (ratings.train, rated),
            "social": (ratings.train, rated | {"friends": ratings.friends}),
            "choices": (choices.train, {"items": choices.items}),
            "sequences": (ordered.train, {"items": ordered.items}),
            "checkins": (checkins.train, {"items": checkins.items}),
        }

    def prepare(self, case, **options):
        """The task, scene and job."""
        protocol, (path, side) = registry.find(case.protocol), self._data[case.data]
        given = {"engine": "virtual", "cores": 2, **side, **case.options, **options}
        given |= FIXED_BY_PARTNER if protocol.partner else {}
        table = _read(path, protocol.name)
        return prepare(protocol, table, *resolve(protocol, RunOptions, given))
