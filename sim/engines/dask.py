"""Hosts on the workers of a Dask cluster; the key server and the collector on this machine.

Dask only delivers each host's folder and brings its outputs back. A host is never started again
on another worker, where it would have an empty ledger and fresh noise.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.sim.engines import dask_worker
from veilmesh.sim.engines.processes import ProcessEngine

_CONNECT_S = 10.0
_CALL_S = 120.0
_FAREWELL_S = 10.0
_RENEWALS_PER_LEASE = 12


class DaskEngine(ProcessEngine):
    name = "dask"

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[int]:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--engine dask needs the extra: pip install '.[dask]'") from None
        scheduler = self.setup.scheduler
        try:
            self._client = await Client(  # type: ignore[no-untyped-call]
                scheduler, asynchronous=True, set_as_default=False, timeout=_CONNECT_S
            )
        except ValueError as error:
            raise InputError(f"--scheduler: {error}") from None
        except OSError:
            raise RunFailed(f"no Dask scheduler answers at {scheduler}") from None
        try:
            try:
                threads = await asyncio.wait_for(self._client.nthreads(), _CALL_S)
            except OSError:
                raise RunFailed(f"the Dask scheduler at {scheduler} does not answer") from None
            self._threads: dict[str, int] = dict(sorted(threads.items()))
            if not self._threads:
                raise RunFailed(f"the Dask scheduler at {scheduler} has no workers")
            yield max(2, sum(self._threads.values()))
        finally:
            with suppress(OSError):
                await asyncio.wait_for(self._client.close(), _FAREWELL_S)

    @asynccontextmanager
    async def running(self, hosts: Sequence[str]) -> AsyncIterator[None]:
        from distributed.comm.addressing import get_address_host
        from distributed.utils import get_ip, get_ipv6

        # A place for each thread, ordered so that the first few hosts go to different workers.
        seats = sorted((n, worker) for worker, count in self._threads.items() for n in range(count))
        self._worker_of = {name: seats[n % len(seats)][1] for n, name in enumerate(hosts)}
        self._sites = {worker: os.urandom(8).hex() for worker in self._worker_of.values()}
        self._addresses: dict[str, str] = {}
        worker_ip = get_address_host(seats[0][1])
        self.ip = (get_ipv6 if ":" in worker_ip else get_ip)(worker_ip)
        leases = []
        try:
            for worker in self._sites:
                placed = [name for name in hosts if self._worker_of[name] == worker]
                self._addresses |= await self._call(
                    worker, dask_worker.open_site, version("veilmesh"), self.setup, placed
                )
                leases.append(asyncio.create_task(self._keep_lease(worker)))
            async with super().running(()):
                yield
        finally:
            for lease in leases:
                lease.cancel()
            await self._everywhere(dask_worker.close_site, _FAREWELL_S)

    async def _call(
        self, worker: str, function: Callable[..., Any], *arguments: object, wait: float = _CALL_S
    ) -> Any:
        try:
            async with asyncio.timeout(wait):
                site = self._sites[worker]
                results = await self._client.run(function, site, *arguments, workers=[worker])
            return results[worker]
        except Exception as error:  # anything can come back from another machine
            cause = str(error) or type(error).__name__
            raise RunFailed(
                f"the Dask worker at {worker} could not carry hosts: {cause}. "
                "Each worker needs this release of veilmesh"
            ) from None

    async def _everywhere(self, function: Callable[..., Any], wait: float) -> list[Any]:
        """What the workers that are left return."""
        present = {}
        with suppress(OSError):
            async with asyncio.timeout(wait):
                present = await self._client.nthreads()
        calls = (self._call(w, function, wait=wait) for w in self._sites if w in present)
        results = await asyncio.gather(*calls, return_exceptions=True)
        return [result for result in results if not isinstance(result, BaseException)]

    async def _keep_lease(self, worker: str) -> None:
        while True:
            await asyncio.sleep(dask_worker.LEASE_S / _RENEWALS_PER_LEASE)
            with suppress(RunFailed):  # the collector will find its hosts missing
                await self._call(worker, dask_worker.renew, wait=_FAREWELL_S)

    def address(self, name: str) -> str:
        return self._addresses.get(name) or super().address(name)

    async def start(self, name: str) -> None:
        if name not in self._worker_of:
            await super().start(name)
            return
        folder = self.root / name
        paths = (path for path in folder.rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        await self._call(self._worker_of[name], dask_worker.start, name, files)

    async def kill(self, name: str) -> None:
        if name in self._worker_of:
            await self._call(self._worker_of[name], dask_worker.kill, name)
        else:
            await super().kill(name)

    async def freeze(self, name: str) -> None:
        if name in self._worker_of:
            await self._call(self._worker_of[name], dask_worker.freeze, name)
        else:
            await super().freeze(name)

    async def fetch_outputs(self) -> None:
        for files in await self._everywhere(dask_worker.outputs, _CALL_S):
            for relative, content in files.items():
                (self.root / relative).parent.mkdir(parents=True, exist_ok=True)
                write_private(self.root / relative, content)
