"""Running a coroutine to its end from ordinary code."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def run_to_end(
    new_loop: Callable[[], asyncio.AbstractEventLoop], work: Coroutine[Any, Any, T]
) -> T:
    """`asyncio.run`, but it also works inside a running loop, as in a notebook."""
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
