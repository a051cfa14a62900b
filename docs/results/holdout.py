"""How `submit --holdout`'s noised figures compare with exact ones.

    python -m docs.results.holdout PROTOCOL TABLE [SETTING=VALUE ...]

The protocol and its scoring run once, seeded, on the virtual engine. Each user's scores are then
worked out in the clear, from a plain run on the kept rows, whose lists still have their hits.
Pilots are simulated by drawing users and noise afresh.
"""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from veilmesh.peers.shards import rows_by_owner
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.party import Run
from veilmesh.protocols.core.randomness import seed_secret
from veilmesh.protocols.primitives.holdout import tally
from veilmesh.protocols.primitives.holdout.roles import terms_of
from veilmesh.protocols.primitives.holdout.scorers import Scorer, scorer_for
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME, Holdout
from veilmesh.sim.deploy.holdout import verdict_of
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.results.summary import Verdict
from veilmesh.sim.tasks import SideInputs, find_task

SEED, SHARE, PILOTS = 1, 0.2, 2000


def in_units(scorer: Scorer, means: tally.Means) -> tuple[list[tally.Estimate], list[Verdict]]:
    own, *rivals = (
        tally.Estimate(*map(scorer.in_units, each)) for each in (means.own, *means.baselines)
    )
    gaps = zip(means.gaps, rivals, strict=True)
    return [own, *rivals], [verdict_of(scorer, gap, own, rival) for gap, rival in gaps]


def main(name: str, path: str, *given: str) -> None:
    protocol, holdout = registry.find(name), Holdout(share=SHARE)
    _, settings = resolve(protocol, RunOptions, dict(each.split("=") for each in given))
    table = read_table(Path(path), protocol.schema)
    task = find_task(protocol)(table, SideInputs(), settings, SEED, hooks_of(protocol))
    job = Job(
        protocol=protocol,
        settings=settings,
        table=task.table,
        users=task.users,
        catalogue=task.catalogue,
        delivered=task.delivered,
        engine="virtual",
        seed=SEED,
    )
    reports, _ = launch(replace(job, holdout=holdout))
    users, scorer = reports.plan.users, scorer_for(protocol, settings, task.catalogue)
    published: Any = protocol.model and decode(reports.outcome.output, protocol.model.output_type)
    public, run = scorer.unpack(scorer.pack(published)), Run("", users, {}, 1, None)
    drawn = []
    for at, (user, own) in enumerate(rows_by_owner(task.table, ["user"], users).items()):
        rows = {**task.table.take(own).columns, "row": own}
        random = run.random(seed_secret(SEED), at, STEP_NAME, 0)
        drawn.append((user, random, scorer.split(rows, SHARE, random.child("split"))))
    kept = sorted(row for *_, split in drawn for row in split.kept["row"])
    _, delivered = launch(replace(job, table=task.table.take(kept)))
    scores, errors = [], []
    for user, random, split in drawn:
        scores.append(scorer.scores(delivered[user], public, split, random.child("baselines")))
        if scorer.squared and split.held["item"]:
            places = np.array([*map(task.catalogue.items.index, split.held["item"])])
            errors.append((public.predict(delivered[user], places) - split.held["rating"]) ** 2)
    exact = [*map(scorer.in_units, np.mean([each for each in scores if each], axis=0))]
    print(f"{len(users):,} users, of whom {sum(map(bool, scores)):,} were scored; {scorer.metric}")
    if errors:
        by_row, by_user = np.concatenate(errors).mean(), np.mean([*map(np.mean, errors)])
        print(f"with no cap: {math.sqrt(by_row):.3f} by rating, {math.sqrt(by_user):.3f} by user")

    reaches, found = [*scorer.baselines.values()], reports.outcome.tally
    assert found
    sigma = terms_of(holdout, scorer, len(users)).sigma
    shown, verdicts = in_units(scorer, tally.means_of(found.total, sigma, found.uploads, reaches))
    print(f"it needs {tally.fewest_users(sigma, len(reaches))} users; exact, noised, and gap:")
    for who, truth, each, gap in zip(
        [name, *scorer.baselines], exact, shown, [None, *verdicts], strict=True
    ):
        against = f"{gap.ci_low:+.3f} to {gap.ci_high:+.3f}, {gap.verdict}" if gap else ""
        print(
            f"  {who}: {truth:.3f}; {each.value:.3f} ({each.low:.3f} to {each.high:.3f})", against
        )

    vectors = np.array([tally.vector_of(each, reaches) for each in scores])
    truths, rng = (
        np.array([*exact, *(exact[0] - each for each in exact[1:])]),
        np.random.default_rng(0),
    )
    print("users, epsilon: told; width of the score's interval; least coverage; share better")
    for size, epsilon in [(100, 1), (100, 4), (200, 1), (500, 1), (500, 4), (len(users), 1)]:
        sigma = terms_of(Holdout(share=SHARE, epsilon=epsilon), scorer, size).sigma
        ends, better = [], []
        for _ in range(PILOTS):
            total = vectors[rng.integers(len(vectors), size=size)].sum(axis=0)
            means = tally.means_of(rng.normal(total, sigma).tolist(), sigma, size, reaches)
            if means.conclusive:
                shown, verdicts = in_units(scorer, means)
                ends.append([e[1:] for e in shown] + [(v.ci_low, v.ci_high) for v in verdicts])
                better.append([each.verdict == "better" for each in verdicts])
        print(f"  {size}, {epsilon}: {len(ends) / PILOTS:.0%}", end="")
        if len(ends) >= PILOTS / 20:
            low, high = np.transpose(ends, (2, 0, 1))
            covered = ((low <= truths) & (truths <= high)).mean(axis=0).min()
            wins = ", ".join(f"{share:.0%}" for share in np.mean(better, axis=0))
            print(f"; {np.median(high[:, 0] - low[:, 0]):.3f}; {covered:.1%}; {wins}", end="")
        print()


if __name__ == "__main__":
    main(*sys.argv[1:])
