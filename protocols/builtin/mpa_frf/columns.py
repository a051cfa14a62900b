"""Which of its columns organisation B uses, and the groups that static columns give."""

import warnings
from collections.abc import Sequence

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.forest.features import Cells, Feature, is_numeric
from veilmesh.protocols.builtin.mpa_frf.forest.tree import SMALLEST_NODE
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Rows

_NAMES_SHOWN = 20


def chosen_columns(rows: Rows, settings: MpaFrfSettings) -> dict[str, Cells]:
    """Sorted by name, so that the file's order is immaterial."""
    columns = {name: rows[name] for name in sorted(rows) if name != "user"}
    names = list(columns)
    if settings.method == "static" and settings.static:
        names = _named(settings.static, names, "--static")
    elif settings.cell_columns:
        names = _named(settings.cell_columns, names, "--cell-columns")
    elif settings.method == "full" and settings.target_domain is not None:
        names = _most_like(_find(settings.target_domain, names, "--target-domain"), columns)
    return {name: columns[name] for name in sorted(names)}


def _named(given: str | list[str], names: Sequence[str], flag: str) -> list[str]:
    """Commas separate names, unless they are part of one."""
    entries = [given] if isinstance(given, str) else given
    wanted = (name for it in entries for name in ([it] if it in names else it.split(",")))
    return [_find(name, names, flag) for name in wanted]


def _find(wanted: str, names: Sequence[str], flag: str) -> str:
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    if wanted in names or len(alike) == 1:
        return wanted if wanted in names else alike[0]
    listed = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
    raise InputError(f"{flag}: the partner has no column {wanted!r}; it has {listed}")


def _most_like(target: str, columns: dict[str, Cells]) -> list[str]:
    """The target, and the half of the other domains that is nearest to it.

    A domain is a column of amounts. It is taken as a document whose words are the users, so TF-IDF
    discounts those who are into everything.
    """
    from sklearn.feature_extraction.text import TfidfTransformer  # slow to import

    numbers = {n: np.nan_to_num(np.array(c, float)) for n, c in columns.items() if is_numeric(c)}
    domains = {name: it / it.max() for name, it in numbers.items() if it.min() >= 0 and it.any()}
    if target not in domains:
        raise InputError(
            f"--target-domain: {target!r} must hold amounts, such as counts or shares: numbers "
            "that are never negative, and not all 0"
        )
    names = list(domains)
    vectors = TfidfTransformer().fit_transform(np.array([*domains.values()])).toarray()
    cosines = dict(zip(names, vectors @ vectors[names.index(target)], strict=True))
    others = sorted((n for n in names if n != target and cosines[n]), key=lambda n: -cosines[n])
    return [target, *others[: len(names) // 2]]


def static_groups(
    features: Sequence[Feature], rows: Indices, groups: int, random: Random
) -> Indices:
    """k-means on those rows' buckets, or -1 for all if no group is large enough to name."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    if not features or len(rows) < max(groups, SMALLEST_NODE):
        return np.full(len(rows), -1)
    points = np.hstack([feature.coordinates()[rows] for feature in features])
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than groups
        found = KMeans(groups, n_init=10, random_state=random.bits(32)).fit_predict(points)
    large = np.flatnonzero(np.bincount(found) >= SMALLEST_NODE)
    if not len(large):
        return np.full(len(rows), -1)
    # A small group joins the nearest large one. To withhold it would mark its members.
    centres = np.array([points[found == group].mean(axis=0) for group in large])
    few = ~np.isin(found, large)
    found[few] = large[np.linalg.norm(points[few, None] - centres, axis=2).argmin(axis=1)]
    named: Indices = random.permutation(groups)[found]
    return named
