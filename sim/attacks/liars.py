"""Terminals that lie about their arcs, against `dgc-ldp` with and without its screening."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import median

from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset, Trial

KEPT = 0.85  # of the clean run's agreement, with up to `PROMISED` of the terminals lying
PROMISED = 0.05


def fake_degree(context: AttackContext) -> Iterator[Finding]:
    """On a graph too sparse to be one core. Clean runs vary there too, hence several seeds."""
    data = context.graph(1200, communities=3, degree=9.0, mixing=0.02)
    yield _finding(context, data, "fake-degree", epsilon=3.0, shares=(PROMISED,), seeds=3)


def fake_edges(context: AttackContext) -> Iterator[Finding]:
    data = context.graph(600, communities=20, degree=16.0, mixing=0.35)
    yield _finding(context, data, "fake-edges", epsilon=4.0, shares=(0.01, PROMISED, 0.2), seeds=1)


def _finding(
    context: AttackContext,
    data: Dataset,
    name: str,
    epsilon: float,
    shares: Sequence[float],
    seeds: int,
) -> Finding:
    def score(adversary: str | None, screen: bool) -> float:
        play = partial(context.play, "dgc-ldp", data, epsilon=epsilon, screen=screen)
        return median(
            _agreement(play(adversary=adversary, seed=context.seed + n)) for n in range(seeds)
        )

    def told(scores: Mapping[float, float]) -> str:
        each = ", ".join(f"{ami:.2f} at {share:.0%}" for share, ami in scores.items())
        return f"AMI {clean:.2f} clean; {each}"

    clean = score(None, screen=True)
    screened, believed = (
        {share: score(f"{name}:{share}", screen) for share in shares} for screen in (True, False)
    )
    return Finding(
        name=name,
        target=f"dgc-ldp --epsilon {epsilon:g}",
        expected=f"{KEPT:.0%} of the clean AMI with {PROMISED:.0%} liars",
        observed=told(screened),
        holds=all(ami >= KEPT * clean for share, ami in screened.items() if share <= PROMISED),
        control=Control(
            against="--no-screen",
            observed=told(believed),
            succeeded=believed[PROMISED] < KEPT * clean,
        ),
    )


def _agreement(trial: Trial) -> float:
    """With the labels, or else with non-private Louvain. A run that failed scores nothing."""
    return trial.quality.get("ami", trial.quality.get("louvain_ami", 0.0))
