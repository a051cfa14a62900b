"""The two examples of docs/examples, against twins that share no code with them."""

import networkx
import numpy as np
import pandas
import pytest

from tests.support import ROOT
from veilmesh.protocols.core.party import COLLECTOR, Run
from veilmesh.protocols.core.randomness import seed_secret
from veilmesh.sim import run

pytestmark = pytest.mark.plain_links
NO_NOISE = 1e6  # the largest epsilon
ROUNDS = 4  # over many more, training magnifies the little noise that is left


@pytest.mark.parametrize("name", ["degree_histogram", "fedavg"])
def test_an_example_is_short_and_imports_only_the_kit(name):
    lines = (ROOT / "docs" / "examples" / f"{name}.py").read_text().splitlines()
    assert len(lines) < 80
    assert [line for line in lines if "veilmesh" in line] == ["from veilmesh.protocols import kit"]


@pytest.fixture(scope="module")
def graph():
    graph = networkx.scale_free_graph(150, seed=1)  # with loops, repeats and users with no links
    return pandas.DataFrame(list(graph.edges()), columns=["source", "target"])


def histogram_of(graph, largest):
    simple = networkx.DiGraph(graph.to_numpy().tolist())
    simple.remove_edges_from(list(networkx.selfloop_edges(simple)))
    degrees = [min(degree, largest) for _, degree in simple.out_degree]
    return np.bincount(degrees, minlength=largest + 1)


def test_the_histogram_without_noise_is_the_true_one(graph):
    options = {"engine": "virtual", "seed": 1, "max_degree": 4}
    result = run("degree-histogram", graph, epsilon=NO_NOISE, **options)
    assert result.output["users"].tolist() == histogram_of(graph, 4).tolist()
    assert result.output["users"].min() > 0
    assert result.quality == {"share_error": 0}


@pytest.mark.wide
def test_the_histogram_over_real_processes(graph):
    result = run("degree-histogram", graph, seed=1, max_degree=4, keyservers=2)
    assert [process.role for process in result.summary.processes].count("keyserver") == 2
    assert result.summary.privacy.epsilon == 1
    errors = np.abs(result.output["users"] - histogram_of(graph, 4))
    assert 0 < errors.max() < 40  # σ is 5.7 in a bin, and twice that in the first
    assert "worse than the best baseline without privacy" in result.report


def points(tmp_path, users):
    import rings

    (path := tmp_path / "points.csv").write_text("\n".join(rings.lines(users)))
    return path


def averaged(table, seed):
    """Federated averaging in NumPy, with gradients worked out by hand."""
    start = Run("", [], {}, 1, None).random(seed_secret(seed), COLLECTOR, "start", 0)
    weights = 2 * start.uniform(49) - 1
    for _ in range(ROUNDS):
        updates = []
        for _, rows in table.groupby("user"):
            inputs, own = rows[["x", "y"]].to_numpy(), weights.copy()
            for _ in range(2):
                first, biases, second, bias = np.split(own, [24, 36, 48])
                hidden = np.maximum(inputs @ first.reshape(12, 2).T + biases, 0)
                errors = 1 / (1 + np.exp(-hidden @ second - bias)) - rows["label"].to_numpy()
                back = np.outer(errors, second) * (hidden > 0)
                gradient = [(back.T @ inputs).ravel(), back.sum(0), errors @ hidden, [errors.sum()]]
                own = own - np.concatenate(gradient) / len(rows)
            updates.append((own - weights) / max(np.linalg.norm(own - weights) / 0.5, 1))
        weights = weights + 4 * np.mean(updates, axis=0)
    return weights


def test_fedavg_without_noise_is_plain_federated_averaging(tmp_path, monkeypatch):
    monkeypatch.setattr("fedavg.ROUNDS", ROUNDS)
    path = points(tmp_path, 12)
    found = run("fedavg", path, engine="virtual", seed=3, epsilon=NO_NOISE).output["weight"]
    twin = averaged(pandas.read_csv(path), 3)
    assert np.abs(twin - averaged(pandas.read_csv(path)[10:], 3)).max() > 0.05  # each user shows
    assert found.to_numpy() == pytest.approx(twin, abs=0.005)


@pytest.mark.wide
def test_fedavg_over_real_processes_spends_its_budget_for_whole_users(tmp_path):
    """`make docs-test` has enough users for it to learn."""
    path = points(tmp_path, 6)
    real = run("fedavg", path, seed=3, hosts=1)
    privacy = real.summary.privacy
    assert (privacy.unit, privacy.epsilon, privacy.delta) == ("one user's whole data", 4, 1e-5)
    assert real.summary.processes
    assert real.output.equals(run("fedavg", path, seed=3, engine="virtual").output)


@pytest.mark.parametrize("size", [3, 60])
def test_a_model_of_the_wrong_size_fails_alike_with_rows_and_without(size):
    import fedavg

    failures = set()
    for values in ([], [1.0]):
        with pytest.raises(RuntimeError) as caught:
            fedavg.update([0.0] * size, dict.fromkeys(("x", "y", "label"), values))
        failures.add(str(caught.value))
    assert len(failures) == 1
