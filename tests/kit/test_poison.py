"""The poison adversaries, against plug-ins."""

import math
from functools import partial

import msgspec
import pytest

from veilmesh.protocols import kit
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim import generate, run
from veilmesh.sim.adversaries.spoiling import HUGE, spoilt

pytestmark = pytest.mark.plain_links
virtually = partial(run, engine="virtual", seed=1)


@pytest.mark.parametrize("adversary", ["poison", "invalid-poison"])
def test_a_plugins_sum_names_its_poisoners_and_goes_on(readings, adversary):
    result = virtually("summing", readings, adversary=f"{adversary}:0.25")
    attack = result.summary.attack
    liars = attack.adversaries[0].users
    assert (len(liars), attack.caught, attack.wrongly_set_aside) == (3, liars, [])
    assert result.summary.terminals.rejected == liars
    honest = [3 * user for user in range(12) if f"u{user:02}" not in liars]
    total, _, _, count = result.output["value"]
    assert (total, count) == (pytest.approx(sum(min(each, 24) for each in honest), abs=0.1), 9)


def test_without_proofs_the_same_poison_gets_in(readings):
    result = virtually("summing", readings, adversary="poison:0.25", no_proofs=True)
    assert result.summary.attack.caught == []
    assert abs(result.output["value"][1] - 6) > 10


def test_subtle_poison_weighs_no_more_than_the_clip(readings):
    result = virtually("summing", readings, adversary="subtle-poison:0.25")
    assert result.summary.attack.caught == []
    assert abs(result.output["value"][1] - 4.5) == pytest.approx(3 * 24 / math.sqrt(2), abs=0.5)


def test_a_collector_that_checks_nothing_is_shown_to_fail(readings):
    clean = virtually("noising", readings).output["value"]
    attacked = virtually("noising", readings, adversary="poison:0.25")
    assert clean.abs().max() < 10 < 1e8 < attacked.output["value"].abs().min()
    assert attacked.summary.attack.did == {"poisoned messages": 3}


def test_what_terminals_tell_each_other_is_poisoned(readings):
    result = virtually("gossip", readings, adversary="poison:0.25")
    assert result.summary.attack.did == {"poisoned messages": 3 * 11}
    assert (result.output["value"].abs() == HUGE).sum() == 3 * 11


def test_an_output_that_holds_nan_is_left_out_and_costs_nobody_else_theirs(readings):
    result = virtually("gossip", readings, topology="ring", adversary="invalid-poison:0.05")
    assert result.output["user"].nunique() == 10  # all but the liar's two neighbours
    assert "for holding NaN or infinity, or not being of the task's type: 2" in str(
        result.summary.warnings
    )


@pytest.mark.wide
def test_false_ciphertexts_are_caught_by_the_plugins_own_check(readings):
    attack = virtually("encrypting", readings, adversary="invalid-poison:0.25").summary.attack
    assert set(attack.caught) == set(attack.adversaries[0].users)


def test_subtle_poisoners_play_honestly_on_false_rows_and_are_not_scored(tmp_path):
    made = generate.choices(tmp_path, users=20)
    result = virtually("popular", made.train, holdout=0.2, adversary="subtle-poison:0.5")
    attack = result.summary.attack
    assert (attack.did, attack.caught) == ({"devices given false rows": 10}, [])
    assert not set(result.output["user"]) & set(attack.adversaries[0].users)
    assert attack.damage.count == 10
    assert not attack.same_output
    # All ten push the same items, so those lead every list that lacks them.
    assert result.output.query("rank == 1")["item"].nunique() <= 2


class Inner(kit.Message, frozen=True):
    count: int

    def __post_init__(self):
        if self.count < 0:
            raise ValueError("negative")


class Outer(kit.Message, frozen=True):
    inner: list[Inner]
    by_name: dict[str, float]
    name: str
    packed: bytes
    flag: bool
    nothing: None


def test_a_message_keeps_its_shape_and_its_original():
    honest = Outer([Inner(1)], {"a": 0.5}, "it", b"abcd", True, None)
    before = encode(honest)

    def sent(invalid):
        return msgspec.msgpack.decode(encode(spoilt(honest, Random.from_seed(1), invalid=invalid)))

    [[count]], by_name, name, packed, *rest = sent(invalid=False)
    assert (abs(count), abs(by_name["a"]), name, rest) == (HUGE, HUGE, "it", [True, None])
    assert (type(count), len(packed), packed != b"abcd") == (int, 4, True)
    [[count]], by_name, name, packed, *rest = sent(invalid=True)
    assert (count, math.isnan(by_name["a"]), name, packed) == (-1, True, "not it", b"abc")
    assert encode(honest) == before
