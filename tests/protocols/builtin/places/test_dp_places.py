from dataclasses import replace

import numpy as np
import pandas
import pytest

from tests.harness import table_of
from tests.protocols.builtin.outside_the_sum import outside_the_sum
from tests.support import wide
from veilmesh.protocols.builtin.places import DP_PLACES, PlacesSettings, collector, sums
from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed
from veilmesh.protocols.core.outputs import Places, Recommendations
from veilmesh.protocols.primitives.learning.geography import Cities
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.sim import generate, run
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.report.guarantee import odds

UNITS = ("user", "place")
CATALOGUE = Places(
    items=[f"p{place:03}" for place in range(300)],
    lat=[place / 1000 for place in range(300)],
    lon=[0.0] * 300,
    city=["town"] * 10 + ["city"] * 290,
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return generate.checkins(tmp_path_factory.mktemp("visits"), users=24, places=80, cities=2)


def simulate(made, **options):
    options = {"seed": 1, "engine": "virtual", "hosts": 1} | options
    return run("dp-places", made.train, items=made.items, **options)


def job_of(visits, **settings):
    rows = [(f"u{user}", f"p{place:03}") for user, own in enumerate(visits) for place in own]
    users, items = map(list, zip(*rows, strict=True))
    return Job(
        protocol=DP_PLACES, settings=PlacesSettings(**settings), catalogue=CATALOGUE,
        table=table_of(user=users, item=items), users=[f"u{n}" for n in range(len(visits))],
        delivered=Recommendations, engine="virtual", seed=1, hosts=len(visits),
    )  # fmt: skip


def plaintext_twin(train, places, unit):
    counts = pandas.crosstab(train.user, train.item).reindex(columns=places.index, fill_value=0)
    weights = counts**0.5
    marks = weights.div(counts.sum(axis=1) ** 0.5, axis=0) if unit == "user" else counts > 0
    for user, home in train.groupby("user").city.agg(lambda own: own.mode()[0]).items():
        city = places[places.city == home]
        lat, lon = np.radians(city.lat.to_numpy()), np.radians(city.lon.to_numpy())
        km = 6371 * np.hypot(lat[:, None] - lat, (lon[:, None] - lon) * np.cos(lat.mean()))
        closeness, own = 1 / (1 + km / 0.1), weights.loc[user, city.index]
        scores = (marks.sum()[city.index] + 0.1) * (own @ closeness) / closeness.mean(axis=0)
        yield user, scores[own == 0]


@pytest.mark.parametrize("unit", UNITS)
def test_with_almost_no_noise_it_ranks_as_its_plaintext_twin(made, unit):
    result = simulate(made, epsilon=1e6, unit=unit, test=made.test)
    lists = result.output.groupby("user").item.agg(list)
    places = pandas.read_csv(made.items, index_col="item")
    for user, scores in plaintext_twin(pandas.read_csv(made.train), places, unit):
        assert scores[lists[user]].tolist() == pytest.approx(scores.nlargest(10).tolist(), rel=0.03)
    recall = result.summary.baselines["no-noise"]["recall@10"]
    assert recall == pytest.approx(result.quality["recall@10"], abs=0.015)
    assert not result.summary.warnings


@pytest.mark.parametrize(
    ("unit", "protected"), [("user", "one user's whole data"), wide("place", "one place in one")]
)
def test_real_processes_give_the_virtual_output_and_name_the_unit(made, unit, protected):
    real = simulate(made, engine="processes", hosts=2, unit=unit)
    assert real.output.equals(simulate(made, unit=unit).output)
    privacy = real.summary.privacy
    assert (privacy.epsilon, privacy.delta, privacy.guarantee) == (4, 1e-5, "central-dp")
    assert protected in privacy.unit
    assert protected in odds(real.summary)


@pytest.mark.parametrize("unit", UNITS)
def test_nothing_outside_the_sum_depends_on_anyones_data(tmp_path, unit):
    homebodies = [[0], [1], [2], [3], [4], [5]]
    others = [[], [20] * 50, list(range(300)), [0, 299], [999], list(range(10, 40))]
    one, other = (
        outside_the_sum(job_of(visits, unit=unit), tmp_path / name)
        for name, visits in (("one", homebodies), ("other", others))
    )
    assert one == other
    assert not any([one["among terminals"], one["friends"], *one["work"].values()])


def test_there_is_no_graph_of_friends_to_shape_by_geography(made):
    with pytest.raises(InputError, match="--topology is not an option of dp-places"):
        simulate(made, topology="geographic")


def test_one_place_moves_the_sum_by_at_most_1_whatever_else_the_user_has(monkeypatch):
    def opened(own):
        totals = []
        with monkeypatch.context() as patch:
            of = sums.Popularity.of
            patch.setattr(sums.Popularity, "of", lambda *given: totals.append(given) or of(*given))
            launch(replace(job_of([own, *[[0]] * 4], unit="place"), hosts=1))
        return totals[0]

    # The last would move the user to another city, and the second is past the clip.
    for own in ([], list(range(1, 290)), [1, 2, 3]):
        (before, sigma), (after, _) = opened(own), opened([*own, *[295] * 30])
        assert 0.9 < np.linalg.norm(after - before) < 1.01  # the seed repeats the noise
    assert sigma == pytest.approx(1.16, abs=0.03)


def test_a_terminal_refuses_less_noise_than_its_own_unit_needs(monkeypatch):
    priced_for = SumParameters.priced_for
    monkeypatch.setattr(
        collector.SumParameters,
        "priced_for",
        lambda terms, _: priced_for(
            terms, PlacesSettings(unit="place").protected_part._replace(sensitivity=0.9)
        ),
    )
    for unit in UNITS:
        with pytest.raises(RunFailed, match="would pass the run's epsilon"):
            launch(job_of([[0]] * 5, unit=unit))


def test_users_who_have_every_place_or_none():
    _, delivered = launch(job_of([range(10), [], [999], [20], [20], [20]], epsilon=1e6, top=3))
    assert delivered["u0"].items == []
    assert delivered["u1"].items[0] == delivered["u2"].items[0] == "p020"
    assert {"p019", "p021"} <= set(delivered["u3"].items)


def test_sums_within_the_noise_leave_the_ranking_to_geography():
    total = np.zeros(300)
    total[[100, 200]] = 1.9, 400
    prior = sums.prior_of(sums.Popularity.of(total, 1.0), 300)
    assert sums.recommend(prior, Cities(CATALOGUE), ["p050"], 3) == ["p200", "p049", "p051"]


@pytest.mark.parametrize(
    ("total", "sigma"),
    [([1], 1), ([1, np.nan], 1), ([1, np.inf], 1), ([1, 1], -1), ([1, 1], np.nan), ([1, 1], 1e308)],
)
def test_a_malformed_model_is_refused(total, sigma):
    with pytest.raises(Invalid):
        sums.prior_of(sums.Popularity.of(np.array(total), sigma), 2)


def test_too_few_users_are_counted_by_city_and_by_unit(made):
    [warning] = simulate(made).summary.warnings
    assert "Too few users for epsilon 4" in warning
    assert "like these 12" in warning
    assert "only city1" in warning
    assert not simulate(made, unit="place").summary.warnings
