"""What role code may rely on, on every engine."""

import pytest

from tests.contract.toys import scene
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.runtime.wire.framing import FRAME_LIMIT


def test_a_terminal_sees_only_its_own_rows(engine):
    rows = scene("rows", engine).published()
    assert rows == {f"u{n}": [[f"u{n}", f"secret of u{n}"]] for n in range(5)}


def test_a_payload_of_ten_frame_limits_arrives(engine):
    assert scene("echo", engine, users=2, size=10 * FRAME_LIMIT).published() == [True, True]


def test_a_broadcast_larger_than_a_slice_reaches_everyone(engine):
    assert scene("echo", engine, users=2500, hosts=1, size=10).published() == [True] * 2500


def test_a_broadcast_crosses_once_a_host_but_counts_for_every_terminal(engine):
    size = 100_000
    meter = scene("echo", engine, users=10, hosts=2, size=size).meter
    assert meter.messages == 20
    assert meter.by_link["collector>terminal"] == pytest.approx(10 * size, rel=0.001)
    assert meter.by_link["terminal>collector"] == pytest.approx(10 * size, rel=0.001)
    assert list(meter.by_terminal.values()) == pytest.approx([2 * size] * 10, rel=0.001)
    assert sum(meter.by_type.values()) == sum(meter.by_link.values())
    assert 12 * size < meter.wire_bytes < 12.3 * size


@pytest.mark.parametrize("hosts", [1, 2, 5])
def test_peers_and_the_key_server_answer_requests(engine, hosts):
    played = scene("relay", engine, hosts=hosts)
    assert played.published() == [0, 1, 2, 3, 4, 4, KEYSERVER]
    assert played.meter.messages == 12
    assert played.meter.by_link["terminal>terminal"] > 0


def test_peer_messages_never_pass_through_the_collector(engine):
    stats = scene("relay", engine).reports.stats
    assert list(stats["collector"].meter.by_link) == ["collector>terminal"]
    assert stats["collector"].meter.messages == 1


def test_messages_are_received_by_step_and_the_first_stands(engine):
    texts = scene("mail", engine, users=3, limits={"deadline": 2}).published()
    first, second, never = texts[1].split("|")
    assert (first, second) == ("0/1", "0/2")
    assert never == (
        "terminal u1 waited for Text (mail, round 3) from terminal u0: no message in 2 s"
    )


def test_a_repeated_question_gets_the_stored_answer_and_the_budget_holds(engine):
    played = scene("reask", engine)
    assert played.published() == [True, {0: "that would pass the run's epsilon of 1"}]
    assert played.meter.work == {"draws": 5}
    assert played.reports.stats["host-1"].most_spent == 0.5
    assert played.reports.outcome.absences[0].refused


def test_copies_of_a_request_under_way_are_handled_once(engine):
    assert scene("work", engine, pause=0.2).published() == ["1", "1"]


@pytest.mark.wide
def test_a_peer_that_computes_for_many_heartbeats_is_not_taken_for_dead(engine):
    played = scene("work", engine, pause=4.5, limits={"patience": 3})  # 15 heartbeats
    assert played.published() == ["1", "1"]
    assert played.reports.outcome.network_s > 4.4


@pytest.mark.wide
def test_a_late_answer_is_not_counted_in_the_next_round(engine):
    missing, second = scene("stall", engine, pause=2, limits={"deadline": 2}).published()
    assert missing == {0: "no answer in 2 s"}
    assert second == ["round 2"] * 5


@pytest.mark.plain_links
def test_a_host_gets_a_second_more_for_each_thousand_terminals():
    played = scene("stall", "virtual", users=1000, hosts=1, pause=3, limits={"deadline": 2})
    assert played.published()[0] == {0: "no answer in 3 s"}


def test_wrong_types_senders_and_contents_are_turned_away(engine):
    unknown, mistyped, checked, keyserver = scene("misfit", engine).published()
    assert unknown == {0: "it takes no Done from a collector"}
    assert mistyped == {1: "an invalid answer: it sent Echo in place of Text"}
    assert checked == {2: "an invalid answer: it is two"}
    assert keyserver == "the key server refused d: it takes no Relay from a collector"


def test_outputs_come_from_the_terminals_own_folders(engine):
    played = scene("draw", engine, rounds=2)
    draws, _ = played.published()
    assert {user: echo.data for user, echo in played.delivered.items()} == {
        f"u{terminal}": data for terminal, data in draws[-1]
    }


def test_answers_come_in_terminal_order_with_distinct_noise(engine):
    draws, _ = scene("draw", engine, users=9, hosts=4, rounds=2).published()
    assert [terminal for terminal, _ in draws[0]] == list(range(9))
    assert len({data for round in draws for _, data in round}) == 18


@pytest.mark.wide
def test_a_seed_fixes_the_output_and_the_traffic_for_any_placement(engine):
    expected = scene("draw", "virtual", rounds=2, hosts=1)
    for hosts in (2, 5):
        played = scene("draw", engine, rounds=2, hosts=hosts)
        assert played.reports.outcome.output == expected.reports.outcome.output
        assert played.meter.by_terminal == expected.meter.by_terminal
    assert scene("draw", engine, rounds=2, seed=2).published() != expected.published()


def test_without_a_seed_every_run_draws_afresh(engine):
    first, second = (scene("draw", engine, seed=None) for _ in range(2))
    assert first.published() != second.published()
    assert not any(stats.seeded for stats in first.reports.stats.values())
