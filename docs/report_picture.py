"""Makes report.png, a real report's first screen. From the root: python -m docs.report_picture"""

import contextlib
import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.sim.report.browser import open_tab
from veilmesh.sim import generate, run

PICTURE = Path(__file__).resolve().with_name("report.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        graph = generate.graph(Path(), nodes=1000, communities=10, mixing=0.5)
        run("dgc-ldp", graph.edges, labels=graph.labels, epsilon=3, out="out")
        with open_tab(scale=2) as tab:
            tab.set_viewport_size({"width": 1080, "height": 1200})
            tab.goto(Path("out/report.html").resolve().as_uri())
            bottom = tab.evaluate(
                "document.querySelector('.verdict').getBoundingClientRect().bottom"
            )
            shot = tab.screenshot(clip={"x": 0, "y": 0, "width": 1080, "height": bottom + 14})
    few_colours = (
        Image.open(io.BytesIO(shot)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    )
    few_colours.save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
