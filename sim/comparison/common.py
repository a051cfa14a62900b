"""Protocols of different tasks, scored alike: each one's lists, against one truth."""

from collections import defaultdict
from types import SimpleNamespace

from veilmesh.protocols.core.outputs import Recommendations
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.comparison.evidence import Evidence, Measures
from veilmesh.sim.comparison.fingerprint import digest
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.tasks import SideInputs, ranking
from veilmesh.sim.tasks.base import Scores, Task
from veilmesh.sim.tasks.top_n import TopNTask


def judge(inputs: Inputs, data: Table, options: RunOptions, top: int) -> TopNTask:
    """The plainest task: every test item that is new to its user counts, whatever its rating."""
    side = SideInputs(
        items=inputs.get("items"),
        test=inputs.get("test"),
        holdout=options.holdout,
        folds=options.folds,
    )
    return TopNTask(data, side, SimpleNamespace(top=top), options.seed)


def training_digest(task: Task) -> str:
    """Equal for two tasks whose users train on the same items, out of the same catalogue."""
    owned = {user: sorted(items) for user, items in ranking.items_by_user(task.table).items()}
    return digest([owned, sorted(getattr(task.catalogue, "items", ()))])


def is_of_lists(metric: str) -> bool:
    return "@" in metric


def rescored(result: Result, judge: TopNTask) -> Evidence:
    """The common scores, and those of the run's own task that can stand beside them."""
    lists = defaultdict(list)
    for user, _, item, *_ in result.outputs["recommendations.csv"].itertuples(index=False):
        lists[user].append(item)
    # A user who was served an empty list has no row, and was not lost.
    served = (set(judge.users) - result.summary.terminals.missing.keys()) | lists.keys()
    delivered = {user: Recommendations(items=lists[user]) for user in served}
    by_judge, by_task = judge.score(judge.users, None, delivered), result._scores or Scores()
    common, own = Evidence.of(by_judge), Evidence.of(by_task)
    shared = common.own.keys() & own.own.keys()
    same_truth = (
        list(by_task.users) == list(by_judge.users)
        and all(own.own[metric] == common.own[metric] for metric in shared)
        and any(common.own[metric].value for metric in shared)
    )

    def kept(measures: Measures) -> Measures:
        return {
            metric: measured
            for metric, measured in measures.items()
            if not is_of_lists(metric) or (same_truth and metric in common.own)
        }

    rivals = {name: fit for name, measures in own.rivals.items() if (fit := kept(measures))}
    return Evidence(common.own | kept(own.own), rivals | common.rivals)
