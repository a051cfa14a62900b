"""A host that runs inside an application's process, and leaves that process as it found it."""

import asyncio
import hmac
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from veilmesh.peers.host import Host
from veilmesh.peers.tables import Source
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError, listed
from veilmesh.protocols.core.party import THREADS_SET
from veilmesh.protocols.core.tables import Rows, Schema, Table
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.session import Session

_LINGER_S = 10.0


class GuestMachine(RealMachine):
    def tidy(self) -> None:
        """A full collection would pause the application, whose own collector is running."""

    def join(self) -> None:
        """After `close`, wait for its threads to end."""
        self._pool.shutdown()
        if self._stand_in:
            self._stand_in.join()


class GuestHost(Host):
    def __init__(
        self,
        folder: Path,
        data: Mapping[str, Source],
        tell: Callable[[Path | InputError], None],
        *,
        outbound_only: bool,
    ) -> None:
        """`tell` gets the folder of each output, and why rows were of no use to a run."""
        self._tell, self._guest = tell, GuestMachine()
        super().__init__(folder, self._guest, data=data, outbound_only=outbound_only)
        self._accounted, self._linger_until = asyncio.Event(), self.loop.time()

    async def leave(self) -> None:
        """Stop in good order, and wait until none of its tasks or threads is left."""
        try:
            if not self.stopped and self.session is None:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(self._linger_until):
                        await self._accounted.wait()
        finally:
            self.shut_down()
        if self._tasks:
            await asyncio.wait(self._tasks)
        await asyncio.to_thread(self._guest.join)

    def end_run(self) -> None:
        """An application may stop on its output, and the operator would wait for its costs."""
        if self.session:
            self._accounted.clear()
            self._linger_until = self.loop.time() + _LINGER_S
        super().end_run()

    async def _send_stats(self, link: Link, run: str, issued: float) -> None:
        await super()._send_stats(link, run, issued)
        await link.closed.wait()  # by the operator, which then has them
        self._accounted.set()

    def hold(self, dataset: str, source: Source) -> None:
        is_new = dataset not in self.holdings.tables
        self.holdings.tables[dataset] = source
        self.holdings.forget_failure(dataset)
        if is_new:  # a new link enrols it again
            self._note_in_force()
            self.hang_up(self.contact("keyserver"))
            self.keep_dialling("keyserver", self.config.keyserver)

    def admit(self, session: Session) -> None:
        session.public.memo(THREADS_SET, lambda: True)  # they are the application's to set
        super().admit(session)

    def _read(self, dataset: str, schema: Schema, owners: Sequence[str]) -> Table:
        table = super()._read(dataset, schema, owners)
        named = {user for owner in owners for user in table.columns[owner]}
        # It still takes part: that can turn on the rows' values, and the operator sees a refusal.
        if named and named.isdisjoint(users := self.holdings.users_in(dataset)):
            error = InputError(
                f"{table.source}: no row is of {listed(users)}, so the terminal takes part with "
                "none. If all are one user's, name the columns, as a list of dicts does, and "
                f"leave out {owners[0]}"
            )
            self.loop.call_soon_threadsafe(self._tell, error)
        return table

    def give_account(self, table: Table) -> None:
        """It can quote a row, so it is not written down."""

    def explain_problem(self, error: InputError) -> None:
        self.log.warning("data-unreadable")
        self._tell(error)

    def check_rows(self, session: Session, rows: Mapping[str, Rows]) -> None:
        """A run that is taken up after a restart must have the rows that it began with.

        Its stored answers came from those. With others, a question could be refused because its
        answer has changed, and so the collector could choose what to learn about the change.
        """
        address = (session.plan.id, "node", "rows")  # erased with the run
        mark = hmac.digest(session.secret, encode(["rows", rows]), "sha256")
        if (first := self.store.get(address, bytes)) is None:
            self.store.put(address, mark)
        elif first != mark:
            raise InputError(
                f"the rows of {session.plan.dataset} are not those that run {session.plan.id} "
                "began with, so the terminal sits out the rest of it; what it has spent stays "
                "spent, and the next run gets the new rows"
            )

    def announce(self, session: Session, run_folder: Path) -> None:
        super().announce(session, run_folder)
        self._tell(run_folder)
