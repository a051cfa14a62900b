import asyncio

import pytest

from veilmesh.sim.engines.processor import Processor, Thread
from veilmesh.sim.engines.virtual_loop import VirtualLoop
from veilmesh.sim.system.loop import run_to_end


def finishing_times(cores, *jobs):
    """Each job is a thread's number, when the work comes, and its cost."""

    async def work():
        loop, processor = asyncio.get_running_loop(), Processor(cores)
        threads = [Thread(processor) for _ in jobs]

        async def one(number, start, cost):
            await asyncio.sleep(start)
            done = asyncio.Event()
            threads[number].spend(cost)
            threads[number].then(done.set)
            await done.wait()
            return loop.time()

        return await asyncio.gather(*(one(*job) for job in jobs))

    return run_to_end(VirtualLoop, work())


def test_threads_share_the_cores_equally():
    jobs = (0, 0, 1), (1, 0, 2), (2, 0, 4)
    assert finishing_times(3, *jobs) == pytest.approx([1, 2, 4])
    assert finishing_times(2, *jobs) == pytest.approx([1.5, 2.5, 4.5])
    assert finishing_times(1, *jobs) == pytest.approx([3, 5, 7])


def test_one_thread_works_in_order_however_many_cores_are_free():
    assert finishing_times(8, (0, 0, 2), (0, 1, 2), (0, 10, 0)) == pytest.approx([2, 4, 10])


def test_a_latecomer_slows_what_is_left():
    assert finishing_times(1, (0, 0, 2), (1, 1, 5)) == pytest.approx([3, 7])
