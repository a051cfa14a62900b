"""The `experimenter` service: submit each experiment, score it, and hand over its report."""

import asyncio
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import uvloop
from rich.console import Console

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.sim.cli.console import complain, progress_display
from veilmesh.sim.cluster.operator import Operator
from veilmesh.sim.compose.choices import Experiment
from veilmesh.sim.compose.host_files import Courier
from veilmesh.sim.compose.tables import Tables, submit_options
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.deploy.submit import submit
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.report import print_summary
from veilmesh.sim.report.files import csv_bytes
from veilmesh.sim.system.loop import run_to_end
from veilmesh.sim.system.progress import ShowProgress

_ENROLMENT_S = 30.0
_POLL_S = 0.5
_BUDGET_ADVICE = (
    "The peers' ledgers count every earlier run on this data set. Raise VEILMESH_BUDGET in .env, "
    "or erase the cluster and its ledgers with `docker compose down --volumes`"
)


def run_experiments(
    root: Path, work: Sequence[tuple[Experiment, Tables]], courier: Courier
) -> bool:
    """Returns whether all finished. One that fails does not stop the next."""
    finished = 0
    for experiment, tables in work:
        name = experiment.protocol.name
        with tempfile.TemporaryDirectory() as out:
            try:
                with progress_display() as progress:
                    result = _submit(root, experiment, tables, Path(out), progress)
            except RunFailed as error:
                advice = f". {_BUDGET_ADVICE}" if "lifetime budget" in str(error) else ""
                complain(f"{name} could not finish: {error}{advice}")
                continue
            files = {path.name: path.read_bytes() for path in Path(out).iterdir()}
        # The experimenter brought every user's rows, so it may have every user's output.
        for output in result._outputs:
            files.setdefault(output.filename, csv_bytes(output))
        for filename, content in files.items():
            courier.deliver(Path(name, filename), content)
        print_summary(result.summary, Console())
        print()
        finished += 1
    where = f"Reports are in ./{courier.folder}." if finished else "There is no report."
    print(f"{where} The cluster is still up: stop it with Ctrl-C or `docker compose down`.")
    return finished == len(work)


def _submit(
    root: Path, experiment: Experiment, tables: Tables, out: Path, progress: ShowProgress
) -> Result:
    operator = root / "operator"
    register = Register.read(operator)
    run_to_end(
        uvloop.new_event_loop, _await_enrolment(operator, register, experiment.dataset, progress)
    )
    while True:
        try:
            return submit(
                operator,
                experiment.protocol,
                experiment.dataset,
                submit_options(experiment, tables, out),
                experiment.settings,
                without=(),
                peer_folders=[root / name for name in register.peers],
                progress=progress,
            )
        except RunFailed as error:
            # Roles that were stopped in the middle of a run carry on with it when they start.
            if "collector is busy" not in str(error):
                raise
        progress("waiting for the cluster to finish an interrupted run")
        time.sleep(4 * _POLL_S)


async def _await_enrolment(
    folder: Path, register: Register, dataset: str, progress: ShowProgress
) -> None:
    """The key server remembers each peer's last enrolment, which may predate this deal."""
    operator = Operator(folder, RealMachine(), 2 * _ENROLMENT_S, progress)
    try:
        for _ in range(round(_ENROLMENT_S / _POLL_S)):
            stale = [
                member.name
                for member in await operator.roster((), 0)
                if member.datasets.get(dataset) != register.peers[member.name].datasets.get(dataset)
            ]
            if not stale:
                return
            progress("waiting for the peers to enrol the new users")
            await asyncio.sleep(_POLL_S)
    finally:
        operator.stop()
    raise RunFailed(
        f"the users in the data have changed since {', '.join(sorted(stale))} started. "
        "Run `docker compose up --force-recreate`, which keeps the ledgers"
    )
