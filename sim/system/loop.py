"""Running a coroutine to its end from ordinary code."""

import asyncio
import os
import resource
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from veilmesh.protocols.core.errors import InputError

T = TypeVar("T")

_FILES_OF_A_LOOP = 12


def check_room_for_loop() -> None:
    """A loop that runs out of files as it starts is left half made, and cannot even be closed."""
    try:
        with ExitStack() as spare:
            for _ in range(_FILES_OF_A_LOOP):
                spare.enter_context(open(os.devnull, "rb"))
    except OSError as error:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        raise InputError(f"{error.strerror}: raise `ulimit -n`, which is {limit}") from None


def run_to_end(
    new_loop: Callable[[], asyncio.AbstractEventLoop], work: Coroutine[Any, Any, T]
) -> T:
    """`asyncio.run`, but it also works inside a running loop, as in a notebook."""
    try:
        check_room_for_loop()
    except InputError:
        work.close()
        raise
    runner = asyncio.Runner(loop_factory=new_loop)
    tasks: list[asyncio.Task[Any]] = []

    async def tracked() -> T:
        tasks.extend(filter(None, [asyncio.current_task()]))
        return await work

    def run() -> T:
        with runner:
            return runner.run(tracked())

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(run).result()
            except KeyboardInterrupt:
                for task in tasks:
                    task.get_loop().call_soon_threadsafe(task.cancel)
                raise
    return run()
