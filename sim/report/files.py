"""The files that a run leaves."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from veilmesh.protocols.runtime.folder import write_atomically
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.results.summary import Summary

READABLE = 0o666  # less the umask

# Apostrophes already in front count too, so that the guard can be undone and ids stay distinct.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n\0]|^[\s#%/`\ufeff]|\s$')


def write_results(
    folder: Path, summary: Summary, *outputs: Output, pictures: Sequence[Picture] = ()
) -> None:
    """Write the outputs, `result.json` and `report.html`. Each appears whole or not at all."""
    from veilmesh.sim.report.page import render_page

    folder.mkdir(parents=True, exist_ok=True)
    for output in outputs:
        write_atomically(folder / output.filename, csv_bytes(output), READABLE)
    result = msgspec.json.format(msgspec.json.encode(summary), indent=2)
    write_atomically(folder / "result.json", result + b"\n", READABLE)
    write_atomically(folder / "report.html", render_page(summary, pictures).encode(), READABLE)


def csv_bytes(output: Output) -> bytes:
    lines = (",".join(map(_cell, row)) + "\n" for row in (output.header, *output.rows))
    return "".join(lines).encode()


def _cell(value: str | int | float) -> str:
    if not isinstance(value, str):
        return str(value)
    if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        value = f"'{value}"
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value
