"""The baseline without noise is the protocol's own method, and too few users are warned of."""

import re

import numpy as np
import pandas
import pytest

from veilmesh.protocols.core.randomness import Random
from veilmesh.sim import generate, run
from veilmesh.sim.report import standing


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return generate.ratings(tmp_path_factory.mktemp("ratings"), users=40, items=20, each=8)


def summary_of(protocol, data, **options):
    return run(protocol, data, **{"seed": 1, "engine": "virtual", "hosts": 1} | options).summary


@pytest.mark.parametrize(
    ("protocol", "options", "within"),
    [
        ("dp-bias", {}, 0.001),
        ("dp-cooccurrence", {}, 0.005),
        # These draw another start.
        ("dp-mf", {"factors": 1}, 0.01),
        ("dp-mf", {"preset": "paper", "perturb": "gradient", "epochs": 3, "factors": 1}, 0.01),
        ("dp-mf", {"negatives": "uniform", "factors": 1}, 0.08),
        ("fesog", {"epochs": 2}, 0.01),
    ],
)
def test_at_a_huge_epsilon_a_run_meets_it(made, protocol, options, within):
    summary = summary_of(protocol, made.train, test=made.test, epsilon=1e6, **options)
    metric, value = next(iter(summary.quality.items()))
    assert summary.baselines["no-noise"][metric] == pytest.approx(value, abs=within)
    assert not any("Too few" in warning for warning in summary.warnings)


@pytest.mark.parametrize("protocol", ["dgc-ldp", "lf-gdpr", "ldpgen"])
def test_it_finds_the_clusters_that_noise_hides(tmp_path, protocol):
    graph = generate.graph(tmp_path, nodes=60, communities=2, mixing=0.05)
    summary = summary_of(protocol, graph.edges, labels=graph.labels, epsilon=0.05, clusters=2)
    assert summary.baselines["no-noise"]["ami"] > 0.85
    assert summary.verdicts["no-noise"].verdict == "worse"
    assert standing.tone(summary) == "useless"
    assert any("a guess" in warning for warning in summary.warnings) == (protocol == "dgc-ldp")


def test_a_run_that_adds_no_noise_has_none(made):
    summary = summary_of("fesog", made.train, test=made.test, epochs=1)
    assert "no-noise" not in summary.baselines


def test_fesogs_users_fitted_together_are_fitted_as_terminals_fit_them():
    from veilmesh.protocols.builtin.fesog.maths.learning import Fit, Graph
    from veilmesh.protocols.builtin.fesog.maths.model import Layout, Model
    from veilmesh.sim.per_protocol.fesog.together import Fits

    rng = np.random.default_rng(0)
    model = Model.start(Layout(3, 9, np.arange(6), np.arange(4)), 0.3, Random.from_seed(0))
    model.parameters[:] = rng.normal(0, 0.5, model.layout.size)
    items = ([0, 2, 3, 5, 7, 8], [1], [6, 7], [])
    owned = [(np.array(own, np.intp), rng.normal(size=len(own))) for own in items]
    embeddings = rng.normal(size=(4, 3))
    together = Fits(model, owned, embeddings, 2.0)
    for user, gradient in enumerate(together.gradients()):
        one = Fit(model, Graph(*owned[user], embeddings[user], embeddings[:0]), 2.0, learn=True)
        assert gradient == pytest.approx(one.gradient())
        assert together.embeddings[user] == pytest.approx(one.embedding)
        assert together.representations[user] == pytest.approx(one.representation)
        assert together.biases[user] == pytest.approx(one.bias)


def test_five_users_are_too_few_and_the_number_named_is_enough():
    def warnings(users):
        rows = [(user, item, 1 + (user + item) % 5) for user in range(users) for item in range(4)]
        table = pandas.DataFrame(rows, columns=["user", "item", "rating"])
        return summary_of("dp-bias", table).warnings

    [warning] = warnings(5)
    needed = int(re.search(r"epsilon 1: .* about (\d+) users like these 5", warning)[1])
    assert warnings(needed - 2)
    assert not warnings(needed)
