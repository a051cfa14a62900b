"""What the page says. `test_browser.py` checks how it looks."""

import html
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from tests.sim.report.summaries import rounds, summary, with_text
from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.sim.report import charts, curves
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


def test_warnings_come_before_the_scores_and_only_once():
    shown = summary(
        notes=["Plain.", "Grave."],
        warnings=["Grave."],
        scored=result.Scored(unit="user", count=45, lost=5, with_lost=0.135),
    )
    text = text_of(shown)
    parts = ("Grave.", "5 of 50 users", "recall@10 is 0.135", "Quality", "Plain.")
    assert [text.index(part) for part in parts] == sorted(map(text.index, parts))
    assert text.count("Grave.") == 1


def test_the_cost_is_all_of_a_devices_bytes():
    whole, setup = result.PerTerminal(p50=95_000, max=300_000), result.PerTerminal(p50=6000, max=1)
    text = text_of(summary(device=result.Device(bytes=whole, setup_bytes=setup)))
    assert "95 kB sent and received, of which 6 kB is set-up" in text
    assert "81 kB" not in text
    assert "count messages alone" in text_of(summary())


def test_a_run_in_plaintext_says_so_beside_its_costs_and_not_of_oracles():
    declared = CDMF.privacy(CDMF.settings(plaintext=True))
    spent = result.PrivacySpent(
        guarantee=declared.guarantee,
        unit=declared.unit,
        epsilon=None,
        delta=None,
        leaks=list(declared.leaks),
        weaknesses=list(declared.weaknesses),
    )
    text = text_of(summary(privacy=spent, about=CDMF.summary))
    assert "device paid Nothing was encrypted, so these are not the costs" in text
    assert not re.search("oracle|on encrypted", text)


def test_the_title_tells_runs_apart():
    title = "<title>cdmf on visits.csv, epsilon 2, 4 March 2031, 00:00:00 UTC"
    assert title in render_page(summary(), finished=datetime(2031, 3, 4, tzinfo=UTC))


def test_the_glossary_has_the_pages_own_words():
    def glossed(shown):
        return set(re.findall("<dt>(.*?)</dt>", render_page(shown).partition("Words used")[2]))

    added = glossed(summary(notes=["Tours, an oracle, degree and delta."])) - glossed(summary())
    assert added == {"tour", "oracle", "degree", "delta"}


def test_the_best_error_has_the_longest_bar():
    bars = charts.score_bars("abc", [0.85, 0.8, 1.0], lower_is_better=True)
    assert [(bar.value, bar.percent) for bar in bars] == [(0.85, 75), (0.8, 100), (1.0, 0)]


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
        fewer = summary(scored=result.Scored(unit="user", count=9, lost=1))
        assert "popularity: 0.200" not in text_of(fewer, [curve])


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
