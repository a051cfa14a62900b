"""What a finished run gives its caller."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.results.summary import Device, Summary, Traffic

if TYPE_CHECKING:
    import pandas

    from veilmesh.sim.experiment.ids import GivenIds
    from veilmesh.sim.tasks.base import Scores


@dataclass(frozen=True, repr=False)
class Result:
    summary: Summary  # all of result.json
    folder: Path | None
    _outputs: Sequence[Output]
    _pictures: Sequence[Picture] = ()
    _scores: "Scores | None" = None  # user by user, which result.json leaves out
    _ids: "GivenIds" = field(default_factory=dict)
    _finished: datetime | None = field(default=None, compare=False)

    @cached_property
    def outputs(self) -> "dict[str, pandas.DataFrame]":
        """Each table by its file's name."""
        import pandas

        return {o.filename: pandas.DataFrame(o.rows, columns=list(o.header)) for o in self._outputs}

    @property
    def output(self) -> "pandas.DataFrame":
        """The predictions if there are any, and otherwise the run's only table."""
        return next(iter(self.outputs.values()))

    @cached_property
    def typed_outputs(self) -> "dict[str, pandas.DataFrame]":
        """`outputs`, with ids as the DataFrame or the graph had them. A file's stay text."""
        from veilmesh.sim.experiment.ids import restored

        return {
            name: frame.assign(
                **{
                    column: restored(frame[column].tolist(), ids)
                    for column, ids in self._ids.items()
                    if column in frame
                }
            )
            for name, frame in self.outputs.items()
        }

    @property
    def typed_output(self) -> "pandas.DataFrame":
        return next(iter(self.typed_outputs.values()))

    @property
    def quality(self) -> dict[str, float]:
        return self.summary.quality

    @property
    def traffic(self) -> Traffic:
        return self.summary.traffic

    @property
    def device(self) -> Device | None:
        return self.summary.device

    @property
    def report(self) -> str:
        """The text of `report.html`."""
        from veilmesh.sim.report.page import render_page

        return render_page(self.summary, self._pictures, self._finished)

    def __repr__(self) -> str:
        quality = "".join(f", {name}={value:.3f}" for name, value in self.quality.items())
        tables = ", ".join(f"{o.filename} of {len(o.rows):,} rows" for o in self._outputs)
        return f"<Result of {self.summary.protocol}: {tables}{quality}>"

    def _repr_html_(self) -> str:
        return framed(self.report)


def framed(page: str) -> str:
    """A frame keeps a report's style and a notebook's apart."""
    return (
        f'<iframe sandbox title="veilmesh report" srcdoc="{html.escape(page)}" '
        'style="width:100%;height:48rem;border:0"></iframe>'
    )
