"""The files that a run leaves."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from veilmesh.peers.model_file import MODEL_FILE
from veilmesh.sim.results.attack import Stopped
from veilmesh.sim.results.folder import (
    STOPPED_PAGE,
    STOPPED_RECORD,
    replace_results,
    write_beside_results,
)
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.results.summary import Summary

# Apostrophes already in front count too, so that the guard can be undone and ids stay distinct.
_FORMULA = re.compile(r"['\s]*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n\0]|^[\s#%/`\ufeff]|\s$')


def write_results(
    folder: Path,
    summary: Summary,
    *outputs: Output,
    pictures: Sequence[Picture] = (),
    finished: datetime | None = None,
    model: bytes | None = None,
) -> None:
    """Replace the folder's result by the outputs, any model, `result.json` and `report.html`."""
    from veilmesh.sim.report.page import render_page

    files = {output.filename: csv_bytes(output) for output in outputs}
    if model is not None:
        files[MODEL_FILE] = model
    files["report.html"] = render_page(summary, pictures, finished).encode()
    files["result.json"] = json_bytes(summary)
    replace_results(folder, files)


def write_stopped(folder: Path, stopped: Stopped) -> Path:
    """Say what is known of a run that an attack stopped. Returns the page."""
    from veilmesh.sim.report.page import template

    page = template("stopped.html").render(attack=stopped, seed=None)
    write_beside_results(folder / STOPPED_RECORD, json_bytes(stopped))
    write_beside_results(folder / STOPPED_PAGE, page.encode())
    return folder / STOPPED_PAGE


def json_bytes(record: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"


def csv_bytes(output: Output) -> bytes:
    lines = (",".join(map(_cell, row)) + "\n" for row in (output.header, *output.rows))
    return "".join(lines).encode()


def _cell(value: str | int | float) -> str:
    if not isinstance(value, str):
        return str(value)
    if _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        value = f"'{value}"
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value
