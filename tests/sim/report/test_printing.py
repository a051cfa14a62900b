import io
import re
import subprocess
import sys
from typing import Any

import msgspec
import pytest
from rich.console import Console

from tests.sim.report.summaries import judged, summary
from veilmesh.sim.report import print_summary, units
from veilmesh.sim.results.summary import PrivacySpent, Terminals


def printed(encoding: str = "utf-8", **changes: Any) -> str:
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_summary(summary(**changes), Console(file=stream, width=300, force_terminal=False))
    stream.seek(0)
    return stream.read()


def test_the_summary_covers_data_privacy_bytes_and_time() -> None:
    text = printed()
    for fact in ("1,800 rows", "repeated header (2)", "7.39 times", "Who took", "81 kB", "12.5 s"):
        assert fact in text
    assert len(text.splitlines()) < 18


@pytest.mark.parametrize(
    ("recall", "verdict"),
    [
        (0.01, "It loses to popularity (0.200) and nearest (0.040)."),
        (0.15, "It loses to popularity (0.200); it beats nearest (0.040)."),
        (0.2001, "It is level with popularity (0.200); it beats nearest (0.040)."),
        (0.3, "It beats popularity (0.200) and nearest (0.040)."),
    ],
)
def test_the_verdict_is_plain(recall: float, verdict: str) -> None:
    assert verdict in printed(quality={"recall@10": recall})


def test_a_useless_result_comes_first_with_its_warnings_and_intervals() -> None:
    shown = judged(0.95, own_mean=0.9, no_noise=0.8)
    text = printed(**msgspec.structs.asdict(shown) | {"warnings": ["Too few users."]})
    parts = ("of no use", "Too few users.", "+0.049 to +0.051", "noise costs 0.150", "leaves out")
    assert [text.index(part) for part in parts] == sorted(map(text.index, parts))


def test_the_virtual_clock_is_not_mixed_up_with_the_real_one() -> None:
    assert re.search("virtual clock.* took 9 s.* itself took 12.5 s", printed(engine="virtual"))


def test_no_quality_no_data_and_no_guarantee() -> None:
    privacy = PrivacySpent(guarantee="none", unit="", epsilon=None, delta=None, leaks=[])
    text = printed(quality={}, baselines={}, data=None, privacy=privacy)
    assert "not scored" in text
    assert "no formal privacy guarantee" in text
    assert "rows" not in text


def test_a_guarantee_without_epsilon() -> None:
    privacy = PrivacySpent(guarantee="paillier", unit="visits", epsilon=None, delta=None, leaks=[])
    assert "Paillier encryption protects visits, except" in printed(privacy=privacy)


def test_a_huge_epsilon_does_not_overflow() -> None:
    privacy = PrivacySpent(guarantee="edge-ldp", unit="one arc", epsilon=1000, delta=1e-6, leaks=[])
    assert "e^1000 times more or less likely, up to a delta of 1e-06" in printed(privacy=privacy)


def test_missing_users_are_named_literally_and_briefly() -> None:
    users = ["[/bold]", ":smile:", "\x1b[2J", "Zoë", *map(str, range(96))]
    missing = dict.fromkeys(users, "lost")
    terminals = Terminals(enrolled=200, finished=100, dropped=100, refused=0, missing=missing)
    expected = r"100 users ([/bold], :smile:, \x1b[2J, Zo\xeb, 0 and 95 more): lost"
    assert expected in printed("ascii", terminals=terminals)


def test_units_roll_over_cleanly() -> None:
    assert [units.size(n) for n in (0, 999, 999_600, 1234)] == ["0 B", "999 B", "1 MB", "1.23 kB"]
    assert units.score(-1e-9) == "0.000"
    assert [units.duration(s) for s in (0.9996, 119.7, 7260)] == ["1 s", "2 min 0 s", "2 h 1 min"]


def test_importing_the_report_loads_nothing_heavy() -> None:
    heavy = "{'jinja2', 'matplotlib', 'numpy', 'pandas', 'rich'}"
    check = f"import sys, veilmesh.sim.report; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_central_privacy_is_printed_with_whom_it_trusts():
    privacy = msgspec.structs.replace(summary().privacy, guarantee="central-dp")
    assert "while the key server is honest" in " ".join(printed(privacy=privacy).split())
