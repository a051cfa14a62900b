"""The key server's records: who is in which group, and what each has been given."""

import asyncio
import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

from veilmesh.protocols.builtin.cdmf import messages
from veilmesh.protocols.builtin.cdmf.maths.groups import groups
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout, chunk_count
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.party import Party, Request, Run
from veilmesh.protocols.core.records import Done, Record


@dataclass(frozen=True)
class Seat:
    """What the members of one group have in common."""

    city: int
    city_size: int
    places: int
    group: list[int]
    layout: Layout


class _Release(Record, frozen=True, kw_only=True):
    closer: int
    request: bytes
    left_out: list[int] = []


def cohort_floor(run: Run, settings: CdmfSettings, group_size: int) -> int:
    return max(settings.min_cohort, run.needed(group_size))


def rules_digest(run: Run, settings: CdmfSettings) -> bytes:
    """An operator could sign a weaker plan for the key server, which has no policy of its own."""
    return hashlib.sha256(encode((settings, float(run.quorum)))).digest()


class Register:
    def __init__(self, party: Party, settings: CdmfSettings, catalogue: Places) -> None:
        self._party, self._settings = party, settings
        self._places = [count for _, count in sorted(Counter(catalogue.city).items())]
        self._seats: dict[int, Seat] = {}
        # Trips return only ciphertexts, so their quota bounds work and need not outlive a crash.
        self._trips: dict[int, tuple[int, dict[tuple[int, type], bytes]]] = {}
        self._waiting: dict[int, dict[int, asyncio.Event]] = {}  # by group, then by terminal
        if roster := party.restore("roster", messages.Roster):
            self._seat_everyone(roster)

    def join(self, request: Request[messages.Join]) -> Done:
        city, key = request.message.city, f"city {request.sender}"
        if request.message.rules != rules_digest(self._party.run, self._settings):
            raise Refused("its plan has other settings than the key server's")
        if city >= len(self._places):
            raise Invalid("there is no such city")
        if self._seats and request.sender not in self._seats:
            raise Refused("enrolment has closed")
        if self._party.once(key, int, lambda: city) != city:
            raise Refused("it has already joined another city")
        return Done()

    def close(self, _: Request[messages.CloseEnrolment]) -> messages.Roster:
        party, everyone = self._party, len(self._party.run.users)

        def roster() -> messages.Roster:
            cities = [party.restore(f"city {terminal}", int) for terminal in range(everyone)]
            if everyone - cities.count(None) < party.run.needed(everyone):
                raise Refused("fewer than the quorum have enrolled")
            return messages.Roster(cities)

        closed = party.once("roster", messages.Roster, roster)
        if not self._seats:
            self._seat_everyone(closed)
        return closed

    def _seat_everyone(self, roster: messages.Roster) -> None:
        sizes = Counter(roster.cities)
        for group in groups(self._party.run.friends, roster.cities):
            city = roster.cities[group[0]]
            assert city is not None
            layout = Layout(self._settings, sizes[city])
            seat = Seat(city, sizes[city], self._places[city], group, layout)
            self._seats.update(dict.fromkeys(group, seat))

    def seat(self, terminal: int) -> Seat:
        if terminal not in self._seats:
            raise Refused("it did not enrol in time" if self._seats else "enrolment is still open")
        return self._seats[terminal]

    def admit_trip(self, request: Request[Any]) -> Layout:
        """Each trip of each batch once, for no more batches than cover the city."""
        seat, message = self.seat(request.sender), request.message
        self._check_epoch(message.epoch)
        if message.batch >= chunk_count(seat.places, seat.layout.batch):
            raise Refused("the quota is one example for each place an epoch")
        epoch, asked = self._trips.get(request.sender, (0, {}))
        if message.epoch < epoch:
            raise Refused(f"it has gone past epoch {message.epoch}")
        if message.epoch > epoch:
            _, asked = self._trips[request.sender] = (message.epoch, {})
        if asked.setdefault((message.batch, type(message)), request.digest) != request.digest:
            raise Refused("it has already sent other values for this batch")
        return seat.layout

    def admit_release(self, request: Request[messages.ReleasePads]) -> Seat:
        """Once a group an epoch: the difference of two cohorts' sums could be one user's."""
        seat, epoch, cohort = (
            self.seat(request.sender),
            request.message.epoch,
            request.message.cohort,
        )
        self._check_epoch(epoch)
        if self._settings.route != "tour":
            raise Refused("this run has no tour")
        members = set(cohort)
        if len(members) != len(cohort) or not {request.sender} <= members <= set(seat.group):
            raise Invalid("a cohort is distinct members of one group, the asker among them")
        floor = cohort_floor(self._party.run, self._settings, len(seat.group))
        if len(cohort) < floor:
            raise Refused(f"a cohort of {len(cohort)} is below the floor of {floor}")
        left_out = sorted(set(seat.group) - members)
        release = _Release(closer=request.sender, request=request.digest, left_out=left_out)
        first = self._party.once(_release_key(seat, epoch), _Release, lambda: release)
        if (first.closer, first.request) != (release.closer, release.request):
            raise Refused(f"this group's pads for epoch {epoch} have been released")
        return seat

    def closer_seat(self, terminal: int, epoch: int) -> Seat:
        seat = self.seat(terminal)
        if self._closer(seat, epoch) != terminal:
            raise Refused(f"it did not close the tour of epoch {epoch}")
        return seat

    def closers(self, request: Request[messages.WhoClosed]) -> messages.Closers:
        epoch = request.message.epoch
        firsts = (seat for terminal, seat in self._seats.items() if terminal == seat.group[0])
        stored = (self._party.restore(_release_key(seat, epoch), _Release) for seat in firsts)
        releases = [release for release in stored if release]
        left_out = [terminal for release in releases for terminal in release.left_out]
        return messages.Closers([release.closer for release in releases], left_out)

    def note_closed(self, request: Request[messages.Closed]) -> Done:
        epoch = request.message.epoch
        first = self.closer_seat(request.sender, epoch).group[0]
        self._party.checkpoint(f"closed {first} {epoch}", True)
        for woken in self._waiting.pop(first, {}).values():
            woken.set()
        return Done()

    async def await_closed(self, request: Request[messages.AwaitClosed]) -> Done:
        """A terminal's new wait ends its last, so that those for failed tours do not pile up."""
        first = self.seat(request.sender).group[0]
        key = f"closed {first} {request.message.epoch}"
        if not self._party.restore(key, bool):
            waiting = self._waiting.setdefault(first, {})
            if request.sender in waiting:
                waiting[request.sender].set()
            woken = waiting[request.sender] = asyncio.Event()
            await woken.wait()
        if not self._party.restore(key, bool):
            raise Refused("that tour has not closed")
        return Done()

    def spend(self, request: Request[Any], allowance: str) -> None:
        """Use up something that a terminal gets once a run. The same request may come again."""
        key = f"spent {request.sender} {allowance}"
        if self._party.once(key, bytes, lambda: request.digest) != request.digest:
            raise Refused(f"it has already had its one {allowance}")

    def _closer(self, seat: Seat, epoch: int) -> int | None:
        release = self._party.restore(_release_key(seat, epoch), _Release)
        return release.closer if release else None

    def _check_epoch(self, epoch: int) -> None:
        if not 1 <= epoch <= self._settings.epochs:
            raise Refused(f"the run has {self._settings.epochs} epochs, and no epoch {epoch}")


def _release_key(seat: Seat, epoch: int) -> str:
    return f"release {seat.group[0]} {epoch}"
