"""The pages in a real browser."""

import io
import os
from pathlib import Path

import msgspec
import pytest

from tests.sim.report.browser import find_chromium, open_tab
from tests.sim.report.firefox import find_firefox, print_to_pdf
from tests.sim.report.summaries import rounds, summary, with_text
from veilmesh.sim.attacks.base import Control, Curve, Finding, Point
from veilmesh.sim.attacks.report import write_attacks
from veilmesh.sim.attacks.table import Row, Table
from veilmesh.sim.report import write_results
from veilmesh.sim.results import summary as result

LAYOUT = (Path(__file__).parent / "layout.js").read_text()
WIDEST_FONT = 'body { font-family: "DejaVu Sans", Verdana, sans-serif }'
HOSTILE = (
    "\"'></title></style></svg><script>document.title='ran'</script><img src=beside.png>=1+1 "
    f"{{{{ 7 * 7 }}}} 用户 مستخدم {'W' * 120}"
)


def hostile(folder):
    full, pictures = with_text(HOSTILE)
    write_results(folder, full, pictures=pictures)


def one_round(folder):
    time = result.Time(wall_s=1, network_s=1.1, rounds=rounds(1))
    write_results(folder, summary(quality={}, baselines={}, data=None, time=time))


def attacks(folder):
    points = [Point(epsilon=e, success=0.6, bound=0.7, margin=0.02) for e in (0.5, 1, 2, 4, 1e999)]
    findings = [
        Finding(
            name="membership",
            target=HOSTILE,
            expected=HOSTILE,
            observed=HOSTILE,
            holds=holds,
            control=Control(against=HOSTILE, observed=HOSTILE, succeeded=True),
            curve=Curve(measure="accuracy", points=points, chance=0.5),
        )
        for holds in (True, False)
    ]
    rows = [Row(name="membership", findings=findings), Row(name="drop", failure=HOSTILE)]
    write_attacks(folder, Table(seed=0, files={"graph": HOSTILE}, wall_s=1, attacks=rows))


def need(name, found):
    if found is None:
        why = f"there is no {name} on PATH to open the report in"
        (pytest.fail if os.environ.get("VEILMESH_NEEDS_BROWSER") else pytest.skip)(why)


@pytest.fixture
def tab():
    need("chromium", find_chromium())
    with open_tab() as page:
        yield page


# One test, since starting the browser costs more than all that is done in it.
@pytest.mark.wide
def test_pages_fit_fetch_nothing_and_keep_users_text_as_text(tab, tmp_path):
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    for write in (one_round, attacks, hostile):
        write(tmp_path)
        address = (tmp_path / "report.html").as_uri()
        requested.clear()
        tab.goto(address)
        tab.add_style_tag(content=WIDEST_FONT)
        for width in (360, 1280):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate(LAYOUT) == [], (write.__name__, width)
        assert requested == [address]
        assert tab.title().endswith("veilmesh report")
        assert tab.locator("script, img, [src], [href]").count() == 0
        assert tab.locator("h1").count() == 1
        assert tab.locator("svg:not([aria-label], [aria-hidden], [aria-label] *)").count() == 0
        assert write is one_round or tab.inner_text("body").count(HOSTILE) >= 10

    def ink(**media):
        tab.emulate_media(**media)
        return tab.evaluate("getComputedStyle(document.body).color")

    assert (
        ink(color_scheme="dark")
        != ink(color_scheme="light")
        == ink(color_scheme="dark", media="print")
    )

    folded = tab.locator(".folded").last
    tab.locator("summary").last.click()  # which the check of the layout had opened
    assert folded.is_visible(), "in print"
    tab.emulate_media(media="screen")
    assert not folded.is_visible()

    tab.add_style_tag(content="h1 { white-space: nowrap } .across span { left: 0 !important }")
    faults = " ".join(tab.evaluate(LAYOUT))
    assert all(fault in faults for fault in ("sideways", "clipped", "overlap")), "a blind check"


@pytest.mark.wide
def test_firefox_prints_folded_sections(tmp_path):
    from pypdf import PdfReader

    need("firefox", find_firefox())
    leaks = [f"Leak number {number}." for number in range(9)]
    privacy = msgspec.structs.replace(summary().privacy, leaks=leaks)
    write_results(tmp_path, summary(privacy=privacy))
    printed = PdfReader(io.BytesIO(print_to_pdf(tmp_path / "report.html", tmp_path / "profile")))
    text = "".join("".join(page.extract_text().split()) for page in printed.pages)
    for folded in ("5 more leaks", leaks[-1], "worst 99th percentile"):
        assert folded.replace(" ", "") in text
