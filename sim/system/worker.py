"""A worker of `pool`: one piece of work in a process of its own, whose crash harms no other.

It reads a request from standard input, and stores the result itself. When that input closes,
because the command was interrupted or killed, it removes its shards and ends.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.system.stopping import TERMINATING, orderly

BAD_INPUT, FAILED = 2, 3


def _await_closed_input() -> None:
    while os.read(0, 1):
        pass
    # The main thread does the clearing up, so that it cannot write a shard meanwhile.
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def work(carry_out: Callable[[dict[str, Any], int], None]) -> NoReturn:
    """`carry_out` is given the request's fields, and how many workers run at once."""
    jobs, scratch = int(sys.argv[1]), sys.argv[2]

    def leave(code: int) -> NoReturn:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(code)  # role processes end when their launcher does

    for terminating in TERMINATING:
        signal.signal(terminating, lambda number, _: leave(128 + number))
    tempfile.tempdir = scratch
    if not (line := sys.stdin.readline()).endswith("\n"):
        leave(FAILED)
    threading.Thread(target=_await_closed_input, daemon=True).start()
    try:
        with orderly():
            carry_out(json.loads(line), jobs)
    except (InputError, RunFailed) as error:
        print(" ".join(str(error).splitlines()), file=sys.stderr, flush=True)
        leave(BAD_INPUT if isinstance(error, InputError) else FAILED)
    leave(0)
