"""A run on a standing cluster, from the operator's folder."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import uvloop

from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.errors import NotBegun, RunFailed, Unanswered, listed
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.sim.cluster.delivery import collect_outputs
from veilmesh.sim.cluster.operator import Operator, RunReports
from veilmesh.sim.deploy.holdout import too_few, with_estimates
from veilmesh.sim.deploy.pending import PendingFile, own_pending
from veilmesh.sim.deploy.register import usual_settings
from veilmesh.sim.deploy.submission import Submission, prepare_submission
from veilmesh.sim.experiment.finish import score_run, write_run
from veilmesh.sim.experiment.recipe import submit_recipe
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.results.folder import reserve_output
from veilmesh.sim.system.loop import run_to_end
from veilmesh.sim.system.progress import Notice, ShowProgress
from veilmesh.sim.tasks import find_task


class _Unconfirmed(RunFailed):
    """The collector says that a run never began, and its relay brought no word from some hosts."""

    def __init__(self, reason: str, hidden: list[str]) -> None:
        super().__init__(reason)
        self.hidden = hidden


def submit(
    folder: Path,
    protocol: Protocol[Any],
    dataset: str,
    options: SubmitOptions,
    settings: Any,
    *,
    without: Sequence[str],
    peer_folders: Sequence[Path],
    progress: ShowProgress,
) -> Result:
    began = time.monotonic()
    with reserve_output(options.out, options.overwrite), ExitStack() as stack:
        submission = prepare_submission(
            folder,
            protocol,
            dataset,
            options,
            settings,
            without=without,
            peer_folders=peer_folders,
            progress=progress,
        )
        register, task, inputs = submission.register, submission.task, submission.inputs
        kind = find_task(protocol)
        pending = stack.enter_context(own_pending(folder, submission.identity))
        with _kept_only_if_it_can_be_taken_up(pending, submission.promises.values()):
            reports = run_to_end(
                uvloop.new_event_loop, _follow(folder, submission, pending, progress)
            )
            reports, delivered = collect_outputs(reports, protocol, kind.delivered, peer_folders)
            scored = score_run(
                protocol,
                settings,
                task,
                reports,
                delivered,
                engine="cluster",
                seed=None,
                began=began,
                conditions=submission.conditions_of(reports.plan.users),
                inputs=inputs,
            )
        outputs, with_peers = list(scored.outputs), []
        if kind.delivered:
            with_peers.append(outputs.pop())
            scored.summary.notes.append(
                f"Each user's output is in output/{reports.plan.id} in their peer's folder."
            )
        cluster: list[tuple[str, object]] = [
            ("operator", folder),
            *(("without", peer) for peer in without),
        ]
        cluster += [("peer_folder", each) for each in peer_folders]
        usual = usual_settings(register, protocol)
        recipe = submit_recipe(protocol, dataset, options, settings, cluster, usual)
        result = write_run(
            with_estimates(scored.summary, protocol, submission.order, reports),
            outputs,
            scored.pictures,
            recipe,
            options,
            unwritten=with_peers,
            trained=scored.trained,
        )
        pending.forget()
    return result


@contextmanager
def _kept_only_if_it_can_be_taken_up(
    pending: PendingFile, promises: Iterable[Privacy]
) -> Iterator[None]:
    try:
        yield
    except Unanswered as error:
        if not pending.path.exists():
            raise
        raise Unanswered(f"{error}. Submit the same run again to take it up") from None
    except RunFailed as error:
        was_submitted = pending.path.exists()
        pending.forget()
        if not (was_submitted and any(each.budget for each in promises)):
            raise
        if isinstance(error, _Unconfirmed):
            raise RunFailed(
                f"{error}. The peers that answered were not charged. For {listed(error.hidden)}, "
                "which did not answer through the relay, there is only the collector's word"
            ) from None
        if isinstance(error, NotBegun):
            raise RunFailed(f"{error}. Nobody was charged") from None
        raise RunFailed(f"{error}. What terminals have answered stays charged") from None


async def _follow(
    folder: Path, submission: Submission, pending: PendingFile, progress: ShowProgress
) -> RunReports:
    operator = Operator(folder, RealMachine(), submission.order.limits.patience, progress)
    try:
        plan = earlier = pending.load()
        if plan:
            progress(f"taking up run {plan.id}, which was submitted earlier")
        else:
            plan = await submission.plan(operator)
            if warning := too_few(submission.protocol, submission.order, len(plan.users)):
                progress(Notice(warning))
            pending.save(plan)
        try:
            return await operator.conduct(plan)
        except NotBegun as error:
            # The collector may lie, or have lost its store since the run was first submitted.
            if earlier or (charges := await operator.charges(plan)).were_made:
                raise RunFailed(str(error)) from None
            if charges.hidden:
                raise _Unconfirmed(str(error), charges.hidden) from None
            raise
    finally:
        operator.stop()
