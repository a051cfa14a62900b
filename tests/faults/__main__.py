"""`python -m tests.faults` plays a range of fault schedules, and names the seed of any failure."""

import argparse
import gc
import math
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from veilmesh.sim.system.cpu import ONE_THREAD, cores

FAILED = "FAILED"


def play(seed):
    """None once the time is up, so that the seeds which were played are the first ones."""
    if time.monotonic() > stop_at.value:
        return None
    schedule, began = Schedule.draw(seed), time.process_time()
    try:
        ending, blows = referee.judge(schedule)
    except (Exception, KeyboardInterrupt):
        print(f"{schedule}\n{traceback.format_exc()}", flush=True)
        ending, blows = FAILED, 0
    return seed, ending, blows, time.process_time() - began


def report(played, asked):
    endings = Counter(ending for _, ending, _, _ in played)
    for ending, count in endings.most_common():
        print(f"{count:6} {ending}")
    print(
        f"{len(played) - endings[FAILED]} of {len(played)} schedules passed, with "
        f"{sum(row[2] for row in played)} faults, in {sum(row[3] for row in played):.0f} CPU s"
    )
    if failed := [seed for seed, ending, _, _ in played if ending == FAILED]:
        print("failed seeds:", *failed)
    if left := sorted(set(asked) - {row[0] for row in played}):
        print(f"stopped early; to go on: --seeds {left[0]}:{asked.stop}")
    return int(bool(failed) or not played)


def stop(*_):
    stop_at.value = -math.inf


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:20000", metavar="FIRST:END")
    parser.add_argument("--workers", type=int, default=cores())
    parser.add_argument("--seconds", type=float, default=math.inf, help="Begin none after this.")
    given = parser.parse_args()
    seeds = range(*map(int, given.seeds.split(":")))
    forking = multiprocessing.get_context("fork")
    stop_at = forking.RawValue("d", time.monotonic() + given.seconds)
    signal.signal(signal.SIGINT, stop)

    os.environ.update(ONE_THREAD)  # before NumPy loads
    from tests.faults.referee import Referee
    from tests.faults.schedule import Schedule

    warnings.filterwarnings("ignore", "coroutine .* was never awaited")
    with tempfile.TemporaryDirectory() as folder:
        referee = Referee(Path(folder))
        for case in {Schedule.draw(seed).case for seed in seeds[:100]}:
            referee.clean(case)  # once, for all workers
        gc.freeze()
        gc.set_threshold(50_000)
        with forking.Pool(given.workers) as pool:
            played = []
            for row in filter(None, pool.imap(play, seeds)):
                played.append(row)
                if len(played) % 1000 == 0:
                    print(f"{len(played)} played", flush=True)
    sys.exit(report(played, seeds))
