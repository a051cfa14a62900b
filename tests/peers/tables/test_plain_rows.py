"""Splitting rows in bulk must give what splitting them one by one does."""

from dataclasses import replace

import pytest

from veilmesh.peers.tables import delimited, read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import EDGES

TOPS = ("", "source{}target{}", "# a comment\r# source{}target{}", "A title\n\nfrom{}to{}")
ODDITIES = (
    '"',
    " ",
    "\t",
    "\r",
    "\n",
    "#",
    "-",
    ",",
    ":",
    "\xa0",
    "\x1c",
    "é",
    "\ntotal",
    "\nfrom",
)


def outcome(path):
    try:
        table = read_table(path, EDGES)
    except InputError as error:
        return str(error)
    return replace(table, lines=list(table.lines))


@pytest.mark.parametrize("separator", [",", "\t", " ", "::", "|"])
def test_rows_split_in_bulk_are_the_same(tmp_path, monkeypatch, separator):
    random, path, in_bulk = Random.from_seed(0, separator), tmp_path / "edges.txt", []
    plain_rows = delimited._plain_rows

    def watched(*given):
        top, cells = plain_rows(*given)
        in_bulk.append(bool(cells))
        return top, cells

    monkeypatch.setattr(delimited, "_BLOCK", 10)
    for _ in range(150):
        end = ("\n", "\r\n")[random.below(2)]
        rows = [f"{random.below(30)}{separator}{random.below(30)}" for _ in range(8)]
        text = TOPS[random.below(4)].format(separator, end) + end.join(rows) + end * random.below(3)
        if random.below(3):
            at = random.below(len(text) + 1)
            text = text[:at] + ODDITIES[random.below(len(ODDITIES))] + text[at:]
        path.write_bytes(text.encode())
        monkeypatch.setattr(delimited, "_plain_rows", watched)
        found = outcome(path)
        monkeypatch.setattr(delimited, "_plain_rows", lambda text, *_: (text, []))
        assert found == outcome(path), text
    assert 20 < sum(in_bulk) < len(in_bulk) - 20
