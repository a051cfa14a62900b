"""`python -m tests.fuzz TARGET [libFuzzer flags]`. An input that fails is kept in `found`."""

import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["veilmesh"], enable_loader_override=False):
    from tests.fuzz.mutation import mutated
    from tests.fuzz.targets import Targets

    name, *flags = sys.argv[1:]
    work = Path("build/fuzz", name)
    targets = Targets(work / "data")
    seeds = getattr(targets, f"{name}_seeds")()  # this imports the roles

LONGEST = 1 << 16


def mutate(data, longest, seed):
    """The lines that name a message stay as they are."""
    dice = random.Random(seed)
    # libFuzzer drops seeds that cover the same Python, though they hold other types of message.
    if not data or dice.random() < 0.7:
        data = dice.choice(seeds)
    *names, body = data.split(b"\n", 2 * (name in ("messages", "scores")))
    body = mutated(body, dice, lambda part: atheris.Mutate(part, 2 * len(part) + 16))
    return b"\n".join([*names, body])[:longest]


corpus = work / "corpus"
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(seeds):
    (corpus / f"seed-{number}").write_bytes(seed)
found = Path(__file__).with_name("found")
found.mkdir(exist_ok=True)
usual = [f"-max_len={LONGEST}", "-timeout=30", f"-artifact_prefix={found}/{name}-", "-cross_over=0"]
target = getattr(targets, name)
atheris.Setup(
    [sys.argv[0], str(corpus), *usual, "-print_final_stats=1", *flags],
    lambda data: target(data) if data else None,
    custom_mutator=mutate,
)
atheris.Fuzz()
