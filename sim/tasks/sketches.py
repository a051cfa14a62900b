"""Pictures that the experimenter draws from raw data, made coarse because a report is shared."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.outputs import Places
from veilmesh.sim.results.pictures import SMALLEST_SHOWN, Absent, Density, Map, Spot

MOST_CLUSTERS = 12
MOST_PLACES = 1200
_SQUARES_ACROSS = 6
_KM_A_DEGREE = 111.2
_SMALLEST_SPAN_KM = 1.0
_MARGIN = 1.15


def density(arcs: sparse.csr_array, clusters: Integers, undirected: bool) -> Density | Absent:
    ranked = Counter(clusters.tolist()).most_common(MOST_CLUSTERS)
    shown = {cluster: size for cluster, size in ranked if size >= SMALLEST_SHOWN}
    if not shown:
        reason = f"No cluster has {SMALLEST_SHOWN} members, so none is drawn."
        return Absent(title="Links between clusters", reason=reason)
    members = sparse.csr_array(clusters[:, None] == np.array(list(shown)), dtype=np.float64)
    return Density(
        names=[str(cluster) for cluster in shown],
        sizes=list(shown.values()),
        arcs=(members.T @ arcs @ members).toarray().astype(int).tolist(),
        hidden_nodes=len(clusters) - sum(shown.values()),
        undirected=undirected,
    )


def user_map(catalogue: Places, visited: Collection[str], recommended: Sequence[str]) -> Map:
    """The view is set by the recommendations alone, so its edges give away no visit."""
    index = {item: at for at, item in enumerate(catalogue.items)}
    picks = [index[item] for item in recommended]
    lat, lon = np.array(catalogue.lat), np.array(catalogue.lon)
    east = ((lon - lon[picks[0]] + 180) % 360 - 180) * np.cos(np.radians(lat[picks[0]]))
    points = _KM_A_DEGREE * np.column_stack([east, lat])
    low, high = points[picks].min(axis=0), points[picks].max(axis=0)
    in_city = np.array(catalogue.city) == catalogue.city[picks[0]]
    core = np.ptp(np.percentile(points[in_city], [10, 90], axis=0), axis=0)
    span = _MARGIN * max(*(high - low), *core, _SMALLEST_SPAN_KM)
    points = (points - (low + high) / 2) / span + 0.5
    inside = np.flatnonzero(((points >= 0) & (points < 1)).all(axis=1))

    square_of = dict(
        zip(inside.tolist(), map(tuple, points[inside] * _SQUARES_ACROSS // 1), strict=True)
    )
    crowds = Counter(square_of.values())
    own = {square_of[index[item]] for item in visited if index[item] in square_of}
    return Map(
        span_km=float(span),
        places=_spots(points[inside[:: -(-len(inside) // MOST_PLACES)]]),
        recommended=_spots(points[picks]),
        squares=_spots(
            np.array(sorted(s for s in own if crowds[s] >= SMALLEST_SHOWN)) / _SQUARES_ACROSS
        ),
        square_side=1 / _SQUARES_ACROSS,
    )


def _spots(points: np.ndarray) -> list[Spot]:
    return [Spot(east=east, north=north) for east, north in points.round(3).tolist()]
