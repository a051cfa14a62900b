"""What the page says. `test_browser.py` checks how it looks."""

import html
import re
from pathlib import Path

import msgspec
import pytest

from tests.sim.report.summaries import rounds, summary, with_text
from veilmesh.sim.report import charts, curves, plain
from veilmesh.sim.report.page import render_page
from veilmesh.sim.results import pictures
from veilmesh.sim.results import summary as result


def text_of(shown, drawn=()):
    body = render_page(shown, drawn).partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def test_it_opens_with_the_verdict_and_ends_with_the_command():
    text = text_of(*with_text("x"))
    parts = [
        *(
            "worse than x",
            "It loses to",
            "It beats",
            "device paid",
            "The guarantee",
            "Who took part",
        ),
        *("BlindedProducts", "apply", "Learning curve", "Links between", "host-0"),
        *("veilmesh run cdmf x", "0" * 64, "3.11.7"),
    ]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)
    assert "user from “x”" in text


@pytest.mark.parametrize(
    ("rmse", "verdict"),
    [
        (0.7, "better than both sharing no data at all and the best baseline without privacy."),
        (0.8, "better than sharing no data at all, and as well as the best baseline without"),
        (0.85, "does better than sharing no data at all, but worse than the best baseline without"),
        (0.895, "does barely better than sharing no data at all, but"),
        (0.885, "but worse than both the best baseline without privacy and mine."),
        (0.95, "does worse than sharing no data at all, the best baseline without privacy and"),
    ],
)
def test_the_headline_never_hides_a_loss(rmse, verdict):
    scores = {"global-mean": 1.0, "own-mean": 0.9, "central-mf": 0.8, "mine": 0.88}
    baselines = {name: {"rmse": score} for name, score in scores.items()}
    assert verdict in plain.headline(summary(quality={"rmse": rmse}, baselines=baselines))


@pytest.mark.parametrize(
    ("epsilon", "delta", "said"),
    [(0, 0, "50% of"), (1, 0, "73.2%"), (1, 0.5, "86.6%"), (1000, 0, "next to nothing")],
)
def test_the_odds_are_rounded_against_the_guarantee(epsilon, delta, said):
    spent = result.PrivacySpent(guarantee="x", unit="it", epsilon=epsilon, delta=delta, leaks=[])
    assert said in plain.odds(summary(privacy=spent))


def test_the_headline_claims_no_more_than_the_run_shows():
    bare = result.PrivacySpent(guarantee="none", unit="", epsilon=None, delta=None, leaks=[])
    said = plain.headline(summary(privacy=bare, baselines={"random": {"recall@10": 0.01}}))
    assert said == "cdmf, run here with no privacy guarantee, does better than picking at random."


def test_a_seed_is_said_to_void_the_guarantee():
    seeded = msgspec.structs.replace(summary().privacy, leaks=[result.SEED_LEAK])
    assert "void" in text_of(summary(privacy=seeded))
    assert "void" not in text_of(summary())


def test_cpu_says_where_it_came_from():
    measured = text_of(summary(device=result.Device(cpu_s=0.05, hosts=2, terminals=50)))
    assert "50 ms of CPU time, on average" in measured
    assert "the 2.5 s measured on 2 hosts, divided by their 50 users" in measured
    assert "CPU is unknown" in text_of(summary(engine="virtual", device=result.Device()))


def test_organisations_are_not_called_users_devices():
    both = result.Terminals(enrolled=2, finished=2, dropped=0, refused=0, organisations=True)
    text = text_of(summary(terminals=both, device=result.Device(cpu_s=1.5, hosts=2, terminals=2)))
    assert "What an organisation paid 250 kB sent and received, at most 2.5 s of CPU" in text


def test_a_run_with_no_network_and_no_truth():
    nothing = result.PerTerminal(p50=0, max=0)
    traffic = result.Traffic(
        wire_bytes=0, messages=0, by_link={}, by_type={}, per_terminal_bytes=nothing
    )
    time = result.Time(wall_s=0, network_s=0, rounds=[])
    text = text_of(summary(quality={}, baselines={}, data=None, traffic=traffic, time=time))
    assert all(said in text for said in ("not scored", "no network", "Learning curve: none"))
    assert "device paid" not in text


def test_a_result_of_the_first_release_still_gets_a_page():
    stored = (Path(__file__).parents[2] / "formats/v1/result.json").read_bytes()
    text = text_of(msgspec.json.decode(stored, type=result.Summary))
    assert "CPU for each device was not recorded" in text
    assert "does not record its command" in text


def test_text_cannot_turn_the_page_around():
    assert r"a\u202eb\x00" in text_of(summary(notes=["a\u202eb\0"]))


def test_small_groups_are_hidden_and_raw_data_is_labelled():
    groups = [pictures.Group(name=f"g{size}", size=size, traits=[]) for size in (4, 5)]
    text = text_of(summary(), [pictures.Groups(groups=groups, source="")])
    assert ("g4" in text, "g5" in text) == (False, True)
    assert "1 group of fewer than 5" in text
    assert "the guarantee does not cover it" in text


def test_baselines_share_an_axis_only_with_a_curve_on_their_data():
    series = [pictures.Series(name="a", points=[(1, 0.1)])]
    for on_test_data in (True, False):
        curve = pictures.Curve(
            measure="recall@10", series=series, source="", on_test_data=on_test_data
        )
        assert ("popularity: 0.200" in text_of(summary(), [curve])) == on_test_data


def test_a_point_stands_level_with_its_tick():
    series = [pictures.Series(name="a", points=[(0, 0.82), (5, 0.9), (10, 1.0)])]
    plot = curves.learning(pictures.Curve(measure="", series=series, source=""), [])
    across, up = dict(plot.across), dict(plot.up)
    assert plot.lines[0].points[1:] == [(50, up["0.9"]), (across["10"], up["1"])]
    assert up["1"] < up["0.9"] < plot.lines[0].points[0][1] < up["0.8"]


def test_density_allows_for_the_sizes_of_clusters():
    heat = charts.heat(pictures.Density(names=["a", "b"], sizes=[5, 11], arcs=[[10, 11], [0, 11]]))
    assert [[cell.text for cell in row] for row in heat.rows] == [["500", "200"], ["0", "100"]]
    assert (heat.per, heat.inside) == (1000, 21 / 32)


def test_thousands_of_rounds_share_a_few_lanes_and_marks():
    lanes = charts.timeline(rounds(2001), 0).lanes
    assert {lane.name: lane.count for lane in lanes} == {"train": 667, "apply": 667, "check": 667}
    assert all(len(lane.spans) <= charts.SLICES for lane in lanes)
    assert sum(span.width for lane in lanes for span in lane.spans) == pytest.approx(100, abs=2)
    assert [sum(span.short for span in lane.spans) for lane in lanes] == [0, 1, 0]


def test_long_tails_are_summed_not_lost():
    bars = charts.largest({str(count): count for count in range(40)})
    assert (len(bars), sum(bar.value for bar in bars)) == (charts.MAX_BARS, sum(range(40)))
    named = [result.Round(name="x" * length, p50_ms=1, p99_ms=1) for length in range(1, 41)]
    lanes = charts.timeline(named, 0).lanes
    assert (len(lanes), sum(lane.count for lane in lanes)) == (charts.MAX_LANES, 40)
