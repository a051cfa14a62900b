import re

import pytest

from tests.docs.pages import PAGES
from tests.support import ROOT


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    path = PAGES[page]
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES["README"].read_text()
    unlisted = [page for page, path in PAGES.items() if f"({path.relative_to(ROOT)}" not in readme]
    assert unlisted == ["README"]


def test_no_two_pages_share_a_name():
    assert {*PAGES.values()} >= {*(ROOT / "docs").rglob("*.md")}
