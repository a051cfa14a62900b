"""Running a role as a process of its own."""

import asyncio
import gc
import resource
import signal
from collections.abc import Callable

import uvloop

from veilmesh.protocols.runtime.log import log_to_stderr
from veilmesh.protocols.runtime.node import Node

_OPEN_FILES = 10_240  # the most that macOS grants


def serve(make_node: Callable[[], Node], lifeline: int | None = None) -> None:
    """Return on SIGTERM or SIGINT, or when the pipe `lifeline` closes. Raises if the node halts."""
    log_to_stderr()
    gc.set_threshold(50_000, 20, 100)  # terminals are many and long-lived; rescans find nothing
    gc.freeze()  # or the collection after each run would scan every library
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    uvloop.run(_serve(make_node, lifeline))


async def _serve(make_node: Callable[[], Node], lifeline: int | None) -> None:
    loop = asyncio.get_running_loop()
    asked_to_stop = asyncio.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signal_number, asked_to_stop.set)
    if lifeline is not None:
        loop.add_reader(lifeline, asked_to_stop.set)
    node = make_node()
    # The default handler would print an error's text, which may quote private values.
    loop.set_exception_handler(lambda _, info: node.log.bug(info.get("exception", Exception())))
    node.halted.add_done_callback(lambda _: asked_to_stop.set())
    try:
        await node.start()
        await asked_to_stop.wait()
    finally:
        node.shut_down()
    if node.halted.done():
        raise node.halted.result()
