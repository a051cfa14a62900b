"""`--epsilon`: what B says, how often it pays, and what it is told."""

from contextlib import closing
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.harness import crash_at_commit
from tests.protocols.builtin.mpa_frf.firms import job_for, make_files, options_for
from tests.support import wide
from veilmesh.protocols.builtin.mpa_frf import messages, partner, remote
from veilmesh.protocols.builtin.mpa_frf.cells import cell_of, true_cells
from veilmesh.protocols.builtin.mpa_frf.messages import A, B
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.errors import InputError, NotBegun, Refused, RunFailed
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.store import Store
from veilmesh.sim import run
from veilmesh.sim.engines.launcher import launch
from veilmesh.sim.experiment.transcripts import View
from veilmesh.sim.generate import cars

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("firms"), users=60)


@pytest.fixture(scope="module")
def job(files):
    return job_for(files, epsilon=1, vertical_trees=1)


@pytest.fixture
def told(monkeypatch):
    """For each time that A asked: the cell that it was given for each user."""
    intersect, ask, shared, answers = remote.intersect, remote.ask_cells, [], []

    async def intersecting(*arguments):
        shared[:] = await intersect(*arguments)
        return shared

    async def asking(*arguments):
        cells = await ask(*arguments)
        answers.append(dict(zip(shared, cells.tolist(), strict=True)))
        return cells

    monkeypatch.setattr(remote, "intersect", intersecting)
    monkeypatch.setattr(remote, "ask_cells", asking)
    return answers


def ledger_in(folder):
    with closing(Store(folder, durable=False, on_change=lambda: None)) as store:
        return [(user, spent) for user, _, spent in store.scan("ledger/data/row", float)]


def with_settings(job, **changes):
    return replace(job, settings=msgspec.structs.replace(job.settings, **changes))


@pytest.mark.parametrize(
    ("values", "prefers_shares", "cell"),
    [
        ([40.0, 0.2, 0.7, 1.0], True, 2),
        ([40.0, 0.2, 0.7, 1.0], False, 0),
        ([3.0, None, 9.0, "red"], True, 2),
        ([0.0] * 9 + [5.0], True, 1),
        (["3", "word", "9", "nan"], True, 2),
        ([None, 11.0], True, 3),
        ([-1.0], True, 7),
        ([0.6], True, 4),
        ([None, None], True, 0),
        ([], True, 0),
    ],
)
def test_a_rows_cell(values, prefers_shares, cell):
    assert cell_of(values, 8, prefers_shares=prefers_shares) == cell


def test_words_spread_over_the_cells_whatever_number_stands_beside_them():
    cells = [cell_of([f"town {n}", 30.0], 8, prefers_shares=True) for n in range(60)]
    assert set(cells) == set(range(8))
    assert cells == [cell_of([f"town {n}", 31.0], 8, prefers_shares=True) for n in range(60)]


@pytest.mark.parametrize("seed", range(5))
def test_a_rows_cell_owes_nothing_to_any_other_row(seed):
    random, settings = np.random.default_rng(seed), MpaFrfSettings(epsilon=1)
    values = [None, "yes", "no", "7", 0.25, 0.5, 3.0, -1e300, 1e300]
    rows = {name: [values[at] for at in random.integers(0, 9, 40)] for name in "abc"}
    rows["user"] = list(map(str, range(40)))
    alone = [true_cells({n: rows[n][at : at + 1] for n in rows}, settings)[0] for at in range(40)]
    assert true_cells(rows, settings).tolist() == alone
    assert len(set(alone)) > 3


@pytest.mark.wide
def test_later_runs_get_the_same_answers_for_nothing_and_another_question_is_charged(
    job, told, tmp_path
):
    policies = {"host-1": {"budget": 0.0}, "host-2": {"budget": 1.5, "require_epsilon": True}}
    job = replace(job, stores=tmp_path, policies=policies)
    few = [row for row, user in enumerate(job.table.columns["user"]) if int(user[1:]) < 40]
    launch(replace(job, table=job.table.take(few)))
    columns = {name: cells[::-1] for name, cells in job.partner.columns.items()}
    edited = replace(job.partner, columns=columns | {"user": job.partner.columns["user"]})
    reports, _ = launch(replace(job, seed=2, partner=edited))
    launch(replace(job, seed=3))
    assert told[0].items() < told[1].items() == told[2].items()
    assert reports.stats["host-2"].most_spent == 1
    assert (ledger_in(tmp_path / "host-1"), ledger_in(tmp_path / "host-2")) == ([], [("B", 1)])

    for change in ({"epsilon": 0.9}, {"buckets": 4}, {"cell_columns": "age"}):
        with pytest.raises(NotBegun, match=r"for each row, and 0\.5 of its lifetime budget"):
            launch(with_settings(job, **change))
    launch(with_settings(replace(job, seed=4), epsilon=0.5))
    assert told[3] != told[2]
    assert sorted(ledger_in(tmp_path / "host-2")) == [("B", 0.5), ("B", 1)]


@pytest.mark.parametrize("commit", [wide(1), wide(2), 3, 4, wide(5)])
def test_a_partner_that_crashes_draws_no_new_noise(job, told, tmp_path, commit):
    crash = crash_at_commit("host-2", commit)
    launch(replace(job, seed=None, stores=tmp_path, inject_faults=crash))
    launch(replace(job, seed=None, stores=tmp_path))
    assert crash.happened
    assert told[0] == told[1]
    assert ledger_in(tmp_path / "host-2") == [("B", 1)]


def test_a_dishonest_a_gets_no_exact_answer_and_no_second_one(job, monkeypatch):
    ask, refusals = remote.ask_cells, []
    exact = (
        messages.StaticQuery(),
        messages.Labels(b"", b"", b"", b""),
        messages.HistogramQuery(0, 0, b""),
        messages.SplitQuery(0, 0, b"", [(0, 0)]),
        messages.Offer(b""),
    )

    async def prying(party, *rest):
        cells = await ask(party, *rest)
        for number, question in enumerate(exact):
            with pytest.raises(Refused) as refusal:
                await party.request(B, Step(number, "pry"), question, Message)
            refusals.append(str(refusal.value))
        again = await party.request(B, Step(9, "again"), messages.CellsQuery(), messages.NoisyCells)
        assert list(again.cells) == cells.tolist()
        return cells

    monkeypatch.setattr(remote, "ask_cells", prying)
    launch(job)
    assert [("it takes no" in said) for said in refusals] == [True] * 4 + [False]
    assert "already had another intersection" in refusals[-1]


@pytest.mark.parametrize("lie", [-1, 8])
def test_a_stops_at_a_cell_that_there_is_not(job, monkeypatch, lie):
    monkeypatch.setattr(partner, "answer_once", lambda _, __, cells: [lie] * len(cells))
    with pytest.raises(RunFailed, match=r"no cell|one number"):
        launch(job)


def test_b_is_sent_the_same_bytes_whatever_a_users_rated(job, tmp_path):
    def received(job, name):
        (tmp_path / name).mkdir()
        advice = launch(replace(job, transcripts=tmp_path / name))[1]["A"]
        view = View(tmp_path / name, B)
        return [(entry.kind, entry.body) for entry in view], advice

    columns = job.table.columns
    others = replace(job.table, columns={**columns, "user": columns["user"][::-1]})
    (first, advice), (second, changed) = (
        received(job, "a"),
        received(replace(job, table=others), "b"),
    )
    assert first == second
    assert advice != changed
    assert {kind for kind, _ in first} == {
        *("Advance", "Done", "Offer", "CounterOffer", "Matches", "CellsQuery", "NoisyCells")
    }
    assert len(list(View(tmp_path / "a", A).received(messages.NoisyCells))) == 1


def test_with_no_shared_user_a_places_everyone(job):
    columns = job.partner.columns
    strangers = {**columns, "user": [f"not {user}" for user in columns["user"]]}
    advice = launch(replace(job, partner=replace(job.partner, columns=strangers)))[1]["A"]
    assert (advice.placing.shared, len(advice.users)) == (0, 60)


@pytest.mark.wide
def test_the_baseline_without_noise_is_the_run_at_a_huge_epsilon(tmp_path):
    files = cars.tastes(tmp_path, users=200, rows=1000, items=60)
    options = options_for(files, test=files.test, own_features=False)
    exact, noised = (run("mpa-frf", files.train, **options, epsilon=e).summary for e in (1e6, 0.01))
    assert exact.baselines["no-noise"].items() < exact.quality.items()
    assert noised.baselines["no-noise"] == exact.baselines["no-noise"]
    assert noised.verdicts["no-noise"].verdict == "worse"
    assert "Paillier ran" not in " ".join([*noised.notes, *noised.warnings])


@pytest.mark.wide
def test_real_processes_give_the_same_output_and_state_the_guarantee(files, tmp_path):
    options = options_for(files, epsilon=2, cell_columns="age,household")
    virtual, real = (
        run("mpa-frf", files.train, **options | {"engine": engine}, out=tmp_path / engine)
        for engine in ("virtual", "processes")
    )
    lists = [(each.folder / "recommendations.csv").read_bytes() for each in (virtual, real)]
    assert lists[0] == lists[1]
    spent = real.summary.privacy
    assert (spent.guarantee, spent.epsilon, spent.delta, spent.weaknesses) == ("row-ldp", 2, 0, [])
    assert "fill 1 of 8 cells" in " ".join(real.summary.notes)
    assert "they tell A next to nothing" in " ".join(real.summary.notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epsilon": 0}, "--epsilon must be from"),
        ({"epsilon": float("nan")}, "epsilon"),
        ({"epsilon": 1, "static": "age"}, "cannot cover --static"),
        ({"epsilon": 1, "target_domain": "travel"}, "--cell-columns"),
        ({"epsilon": 1, "method": "own"}, "asks the partner nothing"),
        ({"cell_columns": "age"}, "--cell-columns needs --epsilon"),
        ({"epsilon": 1, "cell_columns": "height"}, "--cell-columns: the partner has no column"),
    ],
)
def test_bad_settings_name_their_cause(files, options, cause):
    with pytest.raises(InputError, match=cause):
        job_for(files, **options)
