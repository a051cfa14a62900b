"""Each learning curve is tied to a real run: it must end where the run ends, and change nothing."""

import pytest

from veilmesh.sim import generate, run
from veilmesh.sim.experiment import finish
from veilmesh.sim.per_protocol.cdmf import replay as cdmf_replay
from veilmesh.sim.results.pictures import Curve

pytestmark = pytest.mark.plain_links


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """Runs a protocol, and gives its result and its curve's series."""

    def draw(protocol, data, **options):
        pictures = []
        monkeypatch.setattr(finish, "write_results", lambda *_, **k: pictures.extend(k["pictures"]))
        result = run(protocol, data, seed=3, engine="virtual", out=tmp_path / "out", **options)
        [curve] = [picture for picture in pictures if isinstance(picture, Curve)]
        return result, [series.points for series in curve.series]

    return draw


@pytest.fixture
def ratings(tmp_path):
    data = generate.ratings(tmp_path, users=24, items=30, each=8)
    with data.test.open("a") as test:
        test.write("stranger,i1,1\nu1,unlisted,5\nstranger,unlisted,2\n")
    return data


@pytest.mark.parametrize("options", [{}, {"perturb": "gradient", "bias": False}, {"refit": False}])
def test_a_point_of_dp_mf_is_what_a_run_of_that_length_scores(drawn, ratings, options):
    given = {"test": ratings.test, "epsilon": 8, **options}
    result, (points, *_) = drawn("dp-mf", ratings.train, epochs=3, **given)
    assert [epoch for epoch, _ in points] == [1, 2, 3]
    assert points[-1][1] == pytest.approx(result.quality["rmse"], abs=1e-6)
    assert points[0][1] != pytest.approx(points[-1][1], abs=1e-4)
    if "perturb" not in options:  # else the noise depends on the number of epochs
        shorter = run("dp-mf", ratings.train, seed=3, engine="virtual", epochs=1, **given)
        assert points[0][1] == pytest.approx(shorter.quality["rmse"], abs=1e-6)


def test_a_long_run_is_thinned_and_keeps_both_ends(drawn, ratings):
    _, (points, _) = drawn("dp-mf", ratings.train, test=ratings.test, epochs=100)
    assert (len(points), points[0][0], points[-1][0]) == (13, 1, 100)


# The secure method fits each user once more after the last epoch; the paper's does not.
@pytest.mark.parametrize(("preset", "within"), [(None, 0.03), ("paper", 1e-6)])
def test_fesog_ends_at_its_result_and_sends_nothing_more(drawn, ratings, preset, within):
    pytest.importorskip("torch")
    given = {"test": ratings.test, "friends": ratings.friends, "epochs": 3, "preset": preset}
    result, [points] = drawn("fesog", ratings.train, **given)
    assert len({value for _, value in points}) == 3
    assert points[-1][1] == pytest.approx(result.quality["rmse"], abs=within)
    undrawn = run("fesog", ratings.train, seed=3, engine="virtual", **given)
    assert undrawn.output.equals(result.output)
    assert undrawn.traffic.by_type == result.traffic.by_type


@pytest.mark.wide
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "paper", "candidates": 20, "topology": "ring:4"},
        {"sharing": "global", "init": "random"},
        {"min_cohort": 7},
    ],
)
def test_the_replay_of_cdmf_ends_with_the_runs_recommendations(
    drawn, monkeypatch, tmp_path, options
):
    replay, replayed = cdmf_replay.replay, {}
    monkeypatch.setattr(
        cdmf_replay, "replay", lambda *given: replayed.update(replay(*given)) or replayed
    )
    data = generate.checkins(tmp_path, users=13, places=60, cities=2, visits=8)
    given = {"test": data.test, "plaintext": True, "epochs": 3, "top": 3, **options}
    result, [points] = drawn("cdmf", data.train, **given)
    assert replayed[3] == result.output.groupby("user")["item"].agg(list).to_dict()
    assert replayed[1] != replayed[3]
    assert points[-1] == (3, result.quality["recall@3"])
