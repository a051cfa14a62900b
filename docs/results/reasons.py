"""How often a reason names a planted taste first, and how often what merely goes with it."""

import re
import tempfile
from collections import Counter
from pathlib import Path

from veilmesh.sim import run
from veilmesh.sim.generate.cars import BYSTANDER, TASTES, tastes

SEEDS = range(1, 6)


def shares(method: str) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            files = tastes(Path(folder), seed=seed)
            given = {"items": files.items, "partner": files.partner, "method": method, "seed": seed}
            lists = run("mpa-frf", files.train, plaintext=True, engine="virtual", **given).output
        for why in lists.why[lists.user.str[1:].astype(int) % len(TASTES) == 0]:
            named = re.findall(f"{TASTES[0]}|{BYSTANDER}", why)
            counts[", then ".join(named) or "neither"] += 1
    return {named: round(count / counts.total(), 3) for named, count in counts.most_common()}


if __name__ == "__main__":
    for method in ("full", "own", "forest"):
        print(method, shares(method))
