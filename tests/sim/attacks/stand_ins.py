"""Attacks with set outcomes, to test the command that runs them."""

import numpy as np

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.schemas import EDGES
from veilmesh.sim.attacks.base import Control, Curve, Finding, Point

MARKUP = "<script>[red]\x1b[2J"


def finding(name, holds=True, succeeded=True, **more):
    control = Control(against="no guard", observed="it got in", succeeded=succeeded)
    fields = {"target": "toy", "expected": "refused", "observed": MARKUP, "control": control}
    return Finding(name=name, holds=holds, **fields | more)


def sound(context):
    points = [Point(epsilon=e, success=np.float32(0.5 + e / 8), bound=0.875) for e in (2.0, 1.0)]
    yield finding("sound", np.True_, curve=Curve(measure="accuracy", points=points, chance=0.5))
    rows = len(read_table(context.graph(nodes=3 if context.files else 60).path, EDGES))
    yield finding(
        "sound", known_leak=True, control=None, target=f"{rows} rows, seed {context.seed}"
    )


def broken(context):
    yield finding("broken", holds=False)


def toothless(context):
    yield finding("toothless", succeeded=False)


def crashing(context):
    raise ZeroDivisionError("a bug")
