"""Inputs that once broke a decoder, each named after its target. They need no fuzzer."""

from pathlib import Path
from typing import get_args

import pytest

from tests.fuzz.targets import TARGETS, Targets
from veilmesh.protocols.runtime.wire.frames import AnyFrame, Chunk
from veilmesh.protocols.runtime.wire.framing import parse

FOUND = sorted(Path(__file__).with_name("found").iterdir())


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    return Targets(tmp_path_factory.mktemp("fuzz"))


@pytest.mark.parametrize("path", FOUND, ids=lambda path: path.name)
def test_it_is_now_refused_in_good_order(targets, path):
    getattr(targets, path.name.partition("-")[0])(path.read_bytes())  # any error fails it


@pytest.mark.parametrize("name", TARGETS)
def test_the_fuzzer_still_has_seeds_from_real_runs(targets, name):
    seeds = getattr(targets, f"{name}_seeds")()
    assert len(set(seeds)) > 10
    getattr(targets, name)(seeds[0])


def test_every_type_of_frame_has_a_seed(targets):
    seeded = {type(parse(seed)) for seed in targets.frames_seeds()}
    assert seeded == set(get_args(AnyFrame)) - {Chunk}  # `streams` makes its own chunks
