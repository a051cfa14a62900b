"""`python -m veilmesh.sim.compose init|experiment`. The experiment comes from the environment."""

import argparse
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, chdir, closing
from pathlib import Path

from veilmesh.sim.cli.console import RUN_FAILED, exit_code_of
from veilmesh.sim.compose.choices import flags_as_variables, read_choices, variable
from veilmesh.sim.compose.host_files import Courier, become_owner_of, open_input
from veilmesh.sim.system.cpu import ONE_THREAD


def _arguments() -> argparse.Namespace:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--cluster", type=Path, required=True, help="where the volumes are")
    shared.add_argument("--host", type=Path, required=True, help="where inputs and runs are")
    parser = argparse.ArgumentParser(prog="python -m veilmesh.sim.compose")
    services = parser.add_subparsers(dest="service", required=True)
    init = services.add_parser("init", parents=[shared], help="issue credentials and shards")
    init.add_argument("--keyserver", required=True, action="append", metavar="HOST:PORT")
    init.add_argument("--collector", required=True, metavar="HOST:PORT")
    init.add_argument("--peer", required=True, action="append", metavar="NAME=HOST:PORT")
    services.add_parser("experiment", parents=[shared], help="submit, score and report")
    return parser.parse_args()


def _serve(arguments: argparse.Namespace, cleanup: ExitStack) -> int:
    cluster, host = arguments.cluster.absolute(), arguments.host.absolute()
    choices = read_choices(os.environ)
    is_init = arguments.service == "init"
    courier = None if is_init else cleanup.enter_context(closing(Courier(host)))
    opened = {
        purpose: open_input(host / "inputs", name, variable(purpose))
        for purpose, name in choices.files.items()
    }
    become_owner_of(cluster / "operator")

    # Only now, without root, is any table parsed or any numerical library loaded.
    from veilmesh.sim.compose import experimenter, initialise, tables

    cleanup.enter_context(chdir(cleanup.enter_context(tempfile.TemporaryDirectory())))
    own = tables.copied(choices.files, opened)
    work = [(experiment, own or tables.generated(experiment)) for experiment in choices.experiments]
    if courier:
        return 0 if experimenter.run_experiments(cluster, work, courier) else RUN_FAILED
    initialise.initialise(
        cluster,
        work,
        keyserver=arguments.keyserver[0],
        further=arguments.keyserver[1:],
        collector=arguments.collector,
        peers=dict(entry.partition("=")[::2] for entry in arguments.peer),
        budget=choices.budget,
    )
    return 0


def _serve_and_clear_up() -> int:
    with flags_as_variables(), ExitStack() as cleanup:
        return _serve(_arguments(), cleanup)


def main() -> int:
    # A container's first process ignores any signal that it has no handler for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.update(ONE_THREAD)
    return exit_code_of(_serve_and_clear_up)


if __name__ == "__main__":
    sys.exit(main())
