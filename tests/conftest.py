import gc
import os
import signal

import pytest

from tests import warm
from tests.support import ROOT
from veilmesh.sim.system.cpu import ONE_THREAD

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Likewise a hang-up under nohup. A handler keeps the tests going, and commands do not inherit it.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# The workers fill the cores already, and idle BLAS threads spin.
os.environ.update(ONE_THREAD)
warm.install()


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="Run every test as if marked cold.")


def pytest_collection_finish():
    gc.freeze()  # or each full collection scans every library that the tests imported


@pytest.fixture(autouse=True)
def _short_cuts(request):
    marked = request.node.get_closest_marker
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--cold") or marked("cold") or marked("long"):
            patch.setattr(warm, "enabled", False)
            for name in ONE_THREAD:
                patch.delenv(name)
        elif marked("plain_links") or request.path.is_relative_to(ROOT / "tests" / "protocols"):
            from tests import plain_links  # it imports NumPy, which must find ONE_THREAD set

            plain_links.install(patch)
        yield
