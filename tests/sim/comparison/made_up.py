"""Comparisons of results that no run made."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tests.sim.report.summaries import summary
from veilmesh.sim.comparison.evidence import Evidence, Measured
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.comparison.store import Finished
from veilmesh.sim.comparison.table import Run
from veilmesh.sim.results import summary as result

USERS = 60
BASELINES = {"random": 0.01, "popularity": 0.3, "central-ease": 0.5}


def scored(mean, luck):
    """Each user's score is about 0.1 from `mean`, and they average to it."""
    spread = np.random.default_rng(luck).normal(0, 0.1, USERS)
    return Measured(mean, dict(enumerate(mean + spread - spread.mean())))


def comparison(names, figures, *sweeps, seeds=3, metric="ndcg@10", baselines=BASELINES, **given):
    """`figures` gives a point its score, or that and what to change, or None if its runs fail."""
    grid = make_grid(names, Path("private/folder/data.csv"), sweeps, seeds, given)
    runs = []
    for seed in grid.seeds:
        rivals = {name: {metric: scored(mean, 0)} for name, mean in baselines.items()}
        for number, point in enumerate(grid.points, 1):
            own = figures[point.label] if isinstance(figures, dict) else figures(point, seed)
            if own is None:
                runs.append(Run(point, seed, None, "it was <lost>"))
                continue
            mean, changes = own if isinstance(own, tuple) else (own, {})
            evidence = Evidence({metric: scored(mean, number)}, dict(rivals))
            made = _result(point, {metric: mean}, **changes)
            runs.append(
                Run(point, seed, Finished(key="k", jobs=1, result=made, evidence=evidence), "")
            )
    return grid, runs


def _result(point, quality, size=50_000, seconds=2.0, claimed_by="veilmesh", warnings=()):
    privacy = point.privacy
    spent = result.PrivacySpent(
        guarantee=privacy.guarantee,
        unit=privacy.unit,
        epsilon=privacy.budget.allowance if privacy.budget else None,
        delta=None,
        leaks=list(privacy.leaks),
        claimed_by=claimed_by,
    )
    device = result.Device(bytes=result.PerTerminal(p50=size, max=size))
    made = summary(engine="virtual", quality=quality, privacy=spent, device=device)
    return replace(made, time=replace(made.time, network_s=seconds), warnings=list(warnings))
