"""The sentences and cells that the printed table, the page and the LaTeX share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.comparison.choices import POPULARITY, Board, Choice
from veilmesh.sim.comparison.evidence import Estimate
from veilmesh.sim.comparison.grid import Grid
from veilmesh.sim.comparison.table import Row, Run
from veilmesh.sim.comparison.trade_off import ERROR_WEIGHT, trade_off_points
from veilmesh.sim.report import guarantee, units
from veilmesh.sim.report.units import in_words
from veilmesh.sim.report.wording import cost_warning
from veilmesh.sim.results.summary import CONFIDENCE, OURS, lower_is_better

_PARTIES = {
    "keyserver": "key server",
    "one keyserver": "any one key server",
    "one server": "any one server",
    "collector": "collector",
    "peers": "other users",
    "partner": "the partner",
}
_SIDES = {1: "better than", 0: "level with", -1: "worse than"}
_NAMED = 3  # choices in a headline, and causes of failure


class Cells(NamedTuple):
    """What a row protects and costs. A baseline's are empty."""

    epsilon: str = ""
    unit: str = ""
    guarantee: str = ""
    trusts: str = ""
    size: str = ""
    time: str = ""


def cells(row: Row) -> Cells:
    if row.point is None or row.privacy is None:
        return Cells()
    size, sent = row.costs.get("device_bytes"), not row.point.options.central
    claim = f", as {row.claimed_by} claims" * (row.claimed_by not in (OURS, None))
    whose = " an organisation" * (row.point.protocol.partner is not None)
    return Cells(
        epsilon="" if row.epsilon is None else f"{row.epsilon:.3g}",
        unit="nothing" if row.guarantee == "none" else row.privacy.unit,
        guarantee=row.guarantee + claim,
        trusts=trusted(row),
        size=units.size(size.mean) + whose if size else "",
        time=units.duration(row.time.mean) if row.time and sent else "",
    )


def trusted(row: Row) -> str:
    if row.privacy is None:
        return ""
    if row.guarantee == "none":
        return "everyone"
    if row.privacy.trusts is None:
        return "not stated"
    return ", ".join(_PARTIES.get(party, party) for party in row.privacy.trusts) or "nobody"


def score(estimate: Estimate, between: str = " ± ") -> str:
    margin = "" if estimate.margin is None else between + units.score(estimate.margin)
    return units.score(estimate.mean) + margin


def metric(board: Board) -> str:
    return " or ".join(map(units.metric, board.metrics))


def sense(board: Board) -> str:
    return "lower is better" if lower_is_better(board.wanted) else "higher is better"


def leads(choice: Choice) -> str:
    sides = {side: [name for name, lead in choice.leads if lead == side] for side in _SIDES}
    return "; ".join(f"{_SIDES[side]} {in_words(names)}" for side, names in sides.items() if names)


def headline(board: Board) -> str:
    tried, marked, on = board.protocols, board.marked, f"On {metric(board)}"
    names = [choice.row.label for choice in marked]
    if not marked:
        reasons = {choice.why for choice in tried}
        if len(tried) == 1:
            return f"{on}, {tried[0].row.label} is not a good choice: {reasons.pop()}."
        why = f": {reasons.pop()}" if len(reasons) == 1 else ""
        return f"{on}, none of the {len(tried):,} choices can be recommended{why}."
    if len(tried) == 1:
        return f"{on}, {names[0]} is {leads(marked[0])}. Nothing else was scored on it."
    if len(marked) == 1:
        others = all(each.standing in ("unbeaten", "beaten") for each in tried)
        if others:
            return f"{on}, {names[0]} is the one choice that nothing else beats."
        return f"{on}, {names[0]} is the one choice that is private, of use and unbeaten."
    which = f": {in_words(names)}" * (len(names) <= _NAMED)
    return f"{on}, {len(marked):,} of {len(tried):,} choices are of use and unbeaten{which}."


def caveats(board: Board) -> Iterator[str]:
    """What a reader of the headline alone would get wrong."""
    if len(protected := dict.fromkeys(cells(choice.row).unit for choice in board.marked)) > 1:
        yield (
            f"They protect different things ({'; '.join(protected)}), so their epsilons cannot be "
            "compared: decide first what must be protected."
        )
    doubts = defaultdict(list)
    for choice in board.marked:
        doubts[_doubt(choice.row)].append(choice.row.label)
    yield from (f"For {listed(labels)}, {doubt}." for doubt, labels in doubts.items() if doubt)
    behind = [c.row.label for c in board.marked if (POPULARITY, -1) in c.leads]
    if behind:
        who = "Every marked choice" if len(behind) == len(board.marked) > 1 else in_words(behind)
        verb = "lose" if 1 < len(behind) < len(board.marked) else "loses"
        yield f"{who} still {verb} to a list of the most popular items, which is not private."


def _doubt(row: Row) -> str:
    """Why a marked row may be less private than its mark suggests."""
    if row.claimed_by not in (OURS, None):
        return "privacy is its author's claim, which veilmesh has not checked"
    if row.epsilon is None:
        return "no epsilon limits what the results give away" * (row.guarantee != "no-exchange")
    return "epsilon is so large that it promises next to nothing" * guarantee.is_hollow(row.epsilon)


def intervals(grid: Grid) -> str:
    if len(grid.seeds) > 1:
        return (
            f"Means over {grid.repeats}, with {CONFIDENCE:.0%} confidence intervals over both "
            "those and the users who were scored."
        )
    return (
        "One seed gives no confidence interval over noise or the split: these "
        f"{CONFIDENCE:.0%} intervals cover only which users were scored."
    )


def remarks(grid: Grid, runs: Sequence[Run], rows: Sequence[Row]) -> Iterator[str]:
    finished = [run.finished for run in runs if run.finished]
    yield from grid.notes
    if grid.common_top:
        yield (
            "The protocols are for different tasks. All train on the same rows and catalogue, and "
            f"their top {grid.common_top} are scored against the same test items, whatever their "
            "rating or time."
        )
    if points := trade_off_points(rows):
        yield (
            f"Trade-off point (least {ERROR_WEIGHT:g} RMSE + {1 - ERROR_WEIGHT:g} epsilon, each "
            f"scaled to 0-1 over the sweep): {'; '.join(row.label for row in points)}."
        )
    yield "Seeded runs are experiments, and protect no one."
    if finished and not any(each.scores.own for each in finished):
        yield "Quality was not scored or plotted: give --test or --holdout."
    if any(cost_warning(each.result) for each in finished):
        yield "A run in plaintext or with a short key costs less than it would in earnest."
    if any("virtual_s" in row.costs for row in rows):
        yield "The times shown are modelled, on the virtual engine."
    if shared := sum(each.jobs > 1 for each in finished):
        runs_shared = units.counted(shared, "run")
        yield f"Measured times leave out {runs_shared} made in parallel; see --jobs."
    terminals = [each.result.terminals for each in finished]
    if short := sum(counts.finished < counts.enrolled for counts in terminals):
        yield (
            f"Terminals dropped out or refused in {units.counted(short, 'run')}; users who got no "
            "output are left out of that run's scores."
        )
    if noted := sum(bool(each.result.notes) for each in finished):
        yield f"runs.csv has notes on {units.counted(noted, 'run')}."


def warnings(rows: Sequence[Row]) -> Iterator[str]:
    """Those of each row's first run, the most widespread first."""
    ran, labels_of = [row for row in rows if row.finished], defaultdict(list)
    for row in ran:
        for warning in row.finished[0].result.warnings:
            labels_of[warning].append(row.label)
    for warning, labels in sorted(labels_of.items(), key=lambda pair: -len(pair[1]))[:_NAMED]:
        yield warning if len(labels) == len(ran) else f"{listed(labels)}: {warning}"
    if len(labels_of) > _NAMED:
        yield "runs.csv has the other warnings, among its notes."


def failures(runs: Sequence[Run]) -> Iterator[str]:
    causes = Counter((run.point.protocol.name, run.cause) for run in runs if not run.finished)
    for (name, cause), count in causes.most_common(_NAMED):
        yield f"{units.counted(count, 'run')} of {name} failed: {cause}"
    if len(causes) > _NAMED:
        yield "runs.csv has the other causes."
