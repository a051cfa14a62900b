"""`veilmesh health`."""

import sys
from pathlib import Path

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.cli.console import RUN_FAILED, complain
from veilmesh.sim.deploy.health import check_health


def report_health(folder: Path) -> None:
    try:
        print(f"{check_health(folder)} is healthy")
    except RunFailed as error:
        complain(str(error))
        sys.exit(RUN_FAILED)
