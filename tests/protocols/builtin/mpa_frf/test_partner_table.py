"""Partner tables as people really have them."""

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.protocols.builtin.mpa_frf.firms import (
    job_for,
    make_files,
    options_for,
    rows_of,
    spying,
    write_rows,
)
from tests.protocols.builtin.mpa_frf.twin import twin_of
from veilmesh.protocols.builtin.mpa_frf.columns import chosen_columns
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim import run
from veilmesh.sim.cli import make_app
from veilmesh.sim.engines.launcher import launch


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("firms"))


@pytest.fixture
def partner(files, tmp_path):
    """Makes a partner's file from a function of the usual one's header and rows."""
    header, *rows = rows_of(files.partner)
    return lambda change: write_rows(tmp_path / "partner.csv", change(header, rows))


def votes_and_notes(files, **options):
    with spying() as seen:
        result = run("mpa-frf", files.train, **options_for(files, **options))
    return seen.votes, " ".join(result.summary.notes)


def test_idle_columns_a_repeated_row_and_another_order_change_nothing(files, partner):
    def untidy(header, rows):
        wider = [[*row[::-1], "EU", f"{row[0]}@example.org", ""] for row in rows]
        return [[*header[::-1], "region", "email", "unused"], *wider[::-1], wider[0]]

    votes, notes = votes_and_notes(files, partner=partner(untidy))
    assert np.array_equal(votes, votes_and_notes(files)[0])
    assert "never differ or never repeat: email, region, unused." in notes


def test_blanks_and_categories_are_learnt_from(files, partner):
    def telling(header, rows):  # a user's taste is their number modulo 4
        cells = [("", "red"), ("NA", "green"), ("1.5", ""), ("2.5", "")]
        return [["user", "spend", "colour"], *([r[0], *cells[int(r[0][1:]) % 4]] for r in rows)]

    job = job_for(files, partner=partner(telling), vertical_trees=12)
    with spying() as seen:
        placing = launch(job)[1]["A"].placing
    assert np.array_equal(seen.votes, twin_of(job).votes)
    assert placing.right > 0.7 * placing.held_out > placing.majority


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda h, r: [h, *r, [r[0][0], *r[1][1:]]], "is also on line 2, with another"),
        (lambda h, r: [h, *([f"0{x[0]}", *x[1:]] for x in r)], "shares no user .* '0u.* 'u0'"),
        (lambda h, r: [h, ["", *r[0][1:]], *r[1:]], "line 2: the user is blank"),
        (lambda h, r: [h, [*r[0][:-1], "five"], *r[1:]], "line 2: household 'five' is not a"),
        (lambda h, r: [h[:2], *([x[0], "7"] for x in r)], "no feature .* gadgets never differ"),
        (lambda h, r: [h], "has no rows"),
    ],
)
def test_a_table_that_cannot_serve_has_its_cause_named(files, partner, change, cause):
    with pytest.raises(InputError, match=cause):
        job_for(files, partner=partner(change))


@pytest.mark.parametrize(("shared", "method"), [(0, "full"), (7, "full"), (3, "static")])
def test_with_too_few_shared_users_a_places_everyone_alone(files, shared, method):
    """With none, the launcher would have stopped; a standing cluster cannot know beforehand."""
    job = job_for(files, method=method)
    users = job.partner.columns["user"]
    renamed = [user if at < shared else f"other {user}" for at, user in enumerate(users)]
    job.partner.columns["user"][:] = renamed
    with spying() as seen:
        reports, delivered = launch(job)
    assert (delivered["A"].placing.shared, delivered["A"].placing.together) == (shared, 0)
    assert np.array_equal(seen.groups, twin_of(job).groups)
    assert "Labels" not in reports.stats["host-1"].meter.by_type


@pytest.mark.parametrize("users", [1, 2, 3, 7])
def test_a_few_users_get_the_twins_groups_or_a_refusal(files, tmp_path, users):
    lines = [[f"u{u}", f"c{7 * u + n}", 1 + n % 5] for u in range(users) for n in range(8)]
    few = type(files)(
        train=write_rows(tmp_path / "few.csv", [["user", "item", "rating"], *lines]),
        items=files.items, partner=files.partner, test=None,
    )  # fmt: skip
    if users == 1:
        with pytest.raises(InputError, match="2 groups need as many active users"):
            job_for(few, groups=2)
        return
    job = job_for(few, groups=2)
    with spying() as seen:
        assert len(launch(job)[1]["A"].users) == users
    assert np.array_equal(seen.groups, twin_of(job).groups)


def test_static_columns_give_the_groups(files, partner):
    def by_parity(header, rows):
        return [[*header, "sex"], *([*row, "fm"[int(row[0][1:]) % 2]] for row in rows)]

    job = job_for(files, partner=partner(by_parity), static=["Sex"])
    with spying() as seen:
        launch(job)
    users, theirs = sorted(set(job.table.columns["user"])), set(job.partner.columns["user"])
    pairs = {(int(u[1:]) % 2, g) for u, g in zip(users, seen.groups, strict=True) if u in theirs}
    assert len(pairs) == len({group for _, group in pairs}) == 2


@pytest.mark.parametrize("words", ["a b c", "a --static b c"])
def test_static_takes_several_words(monkeypatch, words):
    given = []
    monkeypatch.setattr("veilmesh.sim.cli.run.run_and_show", lambda *it: given.append(it[2]))
    arguments = f"run mpa-frf data.csv --static {words} --groups 3".split()
    assert CliRunner().invoke(make_app(arguments), arguments).exit_code == 0
    assert (given[0]["static"], given[0]["groups"]) == (["a", "b", "c"], "3")


def test_the_target_domain_keeps_the_nearer_half_of_the_amounts():
    rows = {
        "user": list("abcdef"),
        "cars": [9.0, 8.0, 0.0, 0.0, 1.0, None],
        "fuel": [900.0, 700.0, 0.0, 0.0, 0.0, 0.0],
        "tyres": [1.0, 2.0, 0.0, 1.0, 0.0, 0.0],
        "books": [0.0, 1.0, 7.0, 9.0, 0.0, 3.0],
        "toys": [0.0, 0.0, 5.0, 0.0, 1.0, 6.0],
        "balance": [9.0, 8.0, -1.0, 0.0, 1.0, 0.0],
        "town": list("xxyyzz"),
    }
    assert [*chosen_columns(rows, MpaFrfSettings(target_domain="cars"))] == [
        "cars",
        "fuel",
        "tyres",
    ]
    assert [*chosen_columns(rows, MpaFrfSettings(static="town, toys"))] == ["town", "toys"]
    for target, cause in (("town", "must hold amounts"), ("boats", "it has balance, books")):
        with pytest.raises(InputError, match=cause):
            chosen_columns(rows, MpaFrfSettings(target_domain=target))


def test_the_partner_refuses_a_missing_column_without_listing_its_own(files):
    job = job_for(files, static="age")
    del job.partner.columns["age"]
    with pytest.raises(RunFailed, match="no such column") as failure:
        launch(job)
    assert "household" not in str(failure.value)
