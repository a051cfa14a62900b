"""The manual's Python examples, in a real kernel."""

import html
import re
import tempfile

import nbformat
import pytest
from jupyter_client.manager import KernelManager
from nbclient import NotebookClient

from tests.docs.pages import PAGES

INTERRUPTED = """
import os, psutil, signal

def press_stop(text):
    if text.startswith("waiting for the hosts"):
        os.kill(os.getpid(), signal.SIGINT)

try:
    run("dgc-ldp", graph, links="mobile", progress=press_stop)
except KeyboardInterrupt:
    print("interrupted, leaving", psutil.Process().children(recursive=True))
"""


@pytest.mark.wide
def test_a_cell_shows_the_report_and_an_interrupt_leaves_no_process(tmp_path):
    example, *more = re.findall(r"```python\n(.*?)```", PAGES["python"].read_text(), re.DOTALL)
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source) for source in (example, *more, INTERRUPTED)]
    )
    with tempfile.TemporaryDirectory() as sockets:  # their paths must be short
        kernel = KernelManager(transport="ipc", ip=f"{sockets}/kernel")
        client = NotebookClient(notebook, kernel, resources={"metadata": {"path": tmp_path}})
        client.execute(cleanup_kc=True)
    shown, joined, compared, stopped = (cell.outputs[-1] for cell in notebook.cells)
    assert shown.data["text/plain"].startswith("<Result of dp-mf: recommendations.csv of ")
    [page] = re.findall(r'<iframe sandbox [^>]*srcdoc="([^"]*)"', shown.data["text/html"])
    assert re.search(r"<h1.*dp-mf", html.unescape(page), re.DOTALL)
    assert "label  cluster" in joined.text
    assert "dgc-ldp epsilon=8" in compared.text
    assert stopped.text == "interrupted, leaving []\n"
    assert not list(tmp_path.iterdir())
