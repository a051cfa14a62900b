"""The files that a run leaves."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from veilmesh.sim.results.folder import replace_results
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.results.summary import Summary

# Apostrophes already in front count too, so that the guard can be undone and ids stay distinct.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n\0]|^[\s#%/`\ufeff]|\s$')


def write_results(
    folder: Path, summary: Summary, *outputs: Output, pictures: Sequence[Picture] = ()
) -> None:
    """Replace the folder's result by the outputs, `result.json` and `report.html`."""
    from veilmesh.sim.report.page import render_page

    files = {output.filename: csv_bytes(output) for output in outputs}
    files["report.html"] = render_page(summary, pictures).encode()
    files["result.json"] = msgspec.json.format(msgspec.json.encode(summary), indent=2) + b"\n"
    replace_results(folder, files)


def csv_bytes(output: Output) -> bytes:
    lines = (",".join(map(_cell, row)) + "\n" for row in (output.header, *output.rows))
    return "".join(lines).encode()


def _cell(value: str | int | float) -> str:
    if not isinstance(value, str):
        return str(value)
    if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        value = f"'{value}"
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value
