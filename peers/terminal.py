"""The interface by which an application takes part in runs, on its own event loop."""

import asyncio
import os
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from veilmesh.peers.balances import read_balances
from veilmesh.peers.guest import GuestHost
from veilmesh.peers.outputs import Delivered, read_delivered, read_latest
from veilmesh.peers.tables import Source, snapshot
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.wire.plan import NAME_PATTERN

_MOST_UNREAD = 1000


@dataclass(frozen=True, kw_only=True)
class Output:
    """What one run gave the users of this device."""

    run: str
    protocol: str
    dataset: str
    users: dict[str, Any]  # each one's own output, as in outputs.json
    holdout: float | None = None  # the share of each user's items that the run did not learn from

    @property
    def items(self) -> list[str]:
        """The recommendations of the device's one user, best first."""
        own, *others = self.users.values()
        if others or not (isinstance(own, dict) and "items" in own):
            raise InputError("this output is not one user's recommendations; look in its `users`")
        return list(own["items"])


class Terminal:
    """A peer inside an application. Call it only from the loop that started it."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        rows: Mapping[str, Any] | None = None,
        *,
        outbound_only: bool = True,
    ) -> None:
        """`folder` is a peer's, and `rows` has the rows of each data set, by its name."""
        self._folder, self._outbound_only = Path(folder).absolute(), outbound_only
        self._data: dict[str, Source] = {}
        self._host: GuestHost | None = None
        self._unread: deque[Path | InputError] = deque(maxlen=_MOST_UNREAD)
        self._news = asyncio.Event()
        if not isinstance(rows, Mapping | None):
            raise InputError('give the rows by the name of their data set, as {"films": rows}')
        for dataset, own in (rows or {}).items():
            self.set_rows(dataset, own)

    def set_rows(self, dataset: str, rows: Any) -> None:
        """Give or replace a data set's rows, for the runs that begin from now on."""
        source = Source(snapshot(rows), f"the rows of {_checked(dataset)}")
        self._data[dataset] = source
        if self._host and not self._host.stopped:
            self._host.hold(dataset, source)

    async def start(self) -> None:
        """Returns at once. It goes on calling the servers until they answer."""
        if self._host and not self._host.stopped:
            raise RuntimeError("this terminal is running already")
        host = GuestHost(self._folder, self._data, self._tell, outbound_only=self._outbound_only)
        self._host, self._news = host, asyncio.Event()  # an event belongs to one loop
        host.halted.add_done_callback(lambda _: self._news.set())
        try:
            await host.start()
        except BaseException:
            await self.stop()
            raise

    async def stop(self) -> None:
        """A run that is under way is taken up at the next start."""
        if self._host:
            try:
                await self._host.leave()
            finally:
                self._news.set()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def next_output(self) -> Output:
        """Raises `InputError` if a run could not use the rows, and `RunFailed` once stopped."""
        try:
            return await anext(self)
        except StopAsyncIteration:
            raise RunFailed("the terminal is not running") from None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Output:
        while True:
            if self._unread:
                if isinstance(news := self._unread.popleft(), InputError):
                    raise news
                if delivered := read_delivered(news, Any):  # or its owner has deleted it
                    return _output(delivered)
            elif self._host and self._host.halted.done():
                raise self._host.halted.result()
            elif self._host is None or self._host.stopped:
                raise StopAsyncIteration
            else:
                self._news.clear()
                await self._news.wait()

    def latest(self, dataset: str | None = None) -> Output | None:
        """The newest output in the folder, even from before this start."""
        delivered = read_latest(self._folder, dataset if dataset is None else _checked(dataset))
        return _output(delivered) if delivered else None

    def budget(self) -> list[dict[str, Any]]:
        """The ledgers, with the fields of `veilmesh budget --json`."""
        if self._host and not self._host.stopped:
            self._host.may_write()  # the file is what is read
        return [msgspec.structs.asdict(balance) for balance in read_balances(self._folder)]

    def _tell(self, news: Path | InputError) -> None:
        self._unread.append(news)
        self._news.set()


def _output(found: Delivered[Any]) -> Output:
    return Output(
        run=found.run,
        protocol=found.protocol,
        dataset=found.dataset,
        users=found.users,
        holdout=found.holdout,
    )


def _checked(dataset: str) -> str:
    if not (isinstance(dataset, str) and re.search(NAME_PATTERN, dataset)):
        raise InputError(
            f"{dataset!r} cannot name a data set; use up to 63 letters, digits, - and _"
        )
    return dataset
