"""The CPU time of whole commands, as a share of what release 020870a takes for the same.

    python -m tests.against_release [--turns N] [ARGUMENTS OF veilmesh run]

Without arguments it runs `dgc-ldp` on a generated graph of 12 users. The release comes from git's
history and uses today's libraries. The two take turns, since a shared machine's speed drifts.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import ROOT
from veilmesh.sim import generate

RELEASE = "020870a"


def export_release(folder):
    """A folder for PYTHONPATH, or None if this checkout's history lacks the release."""
    archive = subprocess.run(
        ["git", "archive", "--prefix=release/veilmesh/", RELEASE], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        return None
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder / "release"


def cpu_of_run(arguments, env, folder):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-P", "-m", "veilmesh.sim.cli", "run", *arguments]
    out = f"--out={tempfile.mkdtemp(dir=folder)}"
    done = subprocess.run([*command, out], env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--turns", type=int, default=5)
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as name:
        folder = Path(name)
        if (release := export_release(folder)) is None:
            sys.exit(f"this checkout's history lacks release {RELEASE}; try git fetch --unshallow")
        today = {name: it for name, it in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        sides = {RELEASE: today | {"PYTHONPATH": str(release)}, "today": today}
        small = ["dgc-ldp", generate.graph(folder, nodes=12, communities=2).edges, "--seed=1"]
        for env in sides.values():
            cpu_of_run(small, env, folder)  # to compile the code
        if not any(release.rglob("*.pyc")):
            sys.exit(f"Python did not load release {RELEASE} from PYTHONPATH")
        taken = {side: [] for side in sides}
        for _ in range(options.turns):
            for side, env in sides.items():
                taken[side].append(cpu_of_run(arguments or small, env, folder))
                print(f"{side}: {taken[side][-1]:.2f} CPU-s", flush=True)
    then, now = map(statistics.median, taken.values())
    print(f"Medians: {now:.2f} CPU-s against {then:.2f}, a ratio of {now / then:.2f}.")


if __name__ == "__main__":
    main()
