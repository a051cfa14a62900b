"""The time and bytes of a `cdmf` run: its work is counted, and priced at this machine's speed."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from veilmesh.protocols.builtin.cdmf.costs import Costs, Speed
from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.maths.geography import Atlas
from veilmesh.protocols.builtin.cdmf.maths.groups import Friends, groups
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout, chunk_count
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.experiment.estimate import Estimate
from veilmesh.sim.per_protocol.speed import measure_speed

# The runtime's work, in the slots of `Speed`.
_START = 3_000_000
_PROCESS = 100_000
_ROUND = 25_000
_REQUEST = 2_000  # at both ends, with its answer
_HAND_OVERS = 6_000  # of one batch, to the worker threads and back
_SENT_BYTE = 0.03
_STORED_BYTE = 0.015

_REQUEST_BYTES = 200
_PROCESS_BYTES = 15_000
_PLACE_BYTES = 30  # in the catalogue, which every process is sent
_BUSY = 0.95  # of the cores, in a round that has work for all


@dataclass(frozen=True)
class _User:
    host: int
    friends: int
    visited: int
    unvisited: int  # among the candidates, as are the visited
    sampled: int

    @property
    def examples(self) -> int:
        return self.visited + self.sampled


@dataclass(frozen=True)
class _Group:
    users: list[_User]
    places: int

    @cached_property
    def mean_examples(self) -> float:
        return fmean(user.examples for user in self.users)

    @cached_property
    def hops(self) -> float:
        """Of a tour, which backtracks over most links of a sparse graph and none of a full one."""
        others = len(self.users) - 1
        stuck = [1 / math.sqrt(user.friends) if user.friends < others else 0 for user in self.users]
        return others * (1 + fmean(stuck))


def estimate(
    settings: CdmfSettings,
    catalogue: Places,
    table: Table,
    users: Sequence[str],
    *,
    hosts: int,
    cores: int,
    friends: Friends = None,
) -> Estimate:
    hosts = min(hosts, len(users))
    run = _Run(settings, measure_speed(settings.modulus_bits), hosts, cores)
    run.start(len(users), len(catalogue.items))
    found = _groups(settings, catalogue, table, users, hosts, friends)
    for epoch in range(1, settings.epochs + 1):
        run.train(found, epoch)
        if settings.route == "tour":
            run.tour(found, epoch)
        elif settings.route == "tree":
            run.tree(found)
    run.recommend(found)
    return Estimate(seconds=run.seconds, bytes=round(run.bytes))


def _groups(
    settings: CdmfSettings,
    catalogue: Places,
    table: Table,
    users: Sequence[str],
    hosts: int,
    friends: Friends,
) -> list[_Group]:
    atlas, checkins = Atlas(catalogue), defaultdict(list)
    for user, item in zip(table.columns["user"], table.columns["item"], strict=True):
        checkins[user].append(item)
    limit = None if settings.candidates == "all" else settings.candidates
    homes = [atlas.home(checkins[user], limit) for user in users]

    def described(terminal: int, group_size: int) -> _User:
        visited = len(homes[terminal].positives())
        unvisited = len(homes[terminal].candidates) - visited
        linked = group_size if friends is None else len(friends[terminal])
        sampled = min(settings.negatives * visited, unvisited)
        return _User(terminal % hosts, min(linked, group_size - 1), visited, unvisited, sampled)

    return [
        _Group(
            [described(terminal, len(group)) for terminal in group],
            len(atlas.cities[homes[group[0]].city].items),
        )
        for group in groups(friends, [home.city for home in homes])
    ]


class _Run:
    """Adds up each round's work by process. Like work is priced once a host, in bulk."""

    def __init__(self, settings: CdmfSettings, speed: Speed, hosts: int, cores: int) -> None:
        self.seconds = self.bytes = 0.0
        self._settings, self._slot_s, self._cores = settings, speed.slot_s, cores
        self._layout = Layout(settings, city_size=1)
        self._plain = settings.modulus_bits // 8
        self._width = self._plain * (1 if settings.plaintext else 2)
        self._hosts = [Costs(settings, speed) for _ in range(hosts)]
        self._server = Costs(settings, speed)
        self._host_s: defaultdict[int, float] = defaultdict(float)
        self._other_s = 0.0  # work that any core can take

    def start(self, users: int, places: int) -> None:
        processes = len(self._hosts) + 2
        self.seconds += self._server.key_generation + _START * self._slot_s
        self.bytes += processes * (_PROCESS_BYTES + _PLACE_BYTES * places)
        self._other_s += processes * _PROCESS * self._slot_s
        self._send(3 * users, users * (2 * self._width + 2 * users))
        self._end_round()

    def train(self, found: list[_Group], epoch: int) -> None:
        settings, layout = self._settings, self._layout
        batches, examples, encrypted = Counter[int](), Counter[int](), Counter[int]()
        for group in found:
            for user in group.users:
                if epoch == 1 and settings.init == "geo":
                    encrypted[user.host] += user.visited * len(layout.positions)
                else:
                    batches[user.host] += chunk_count(user.examples, layout.batch)
                    examples[user.host] += user.examples
                    if epoch == 1 and layout.parts == 2:
                        encrypted[user.host] += user.visited + user.unvisited
                if self._tours(group):
                    encrypted[user.host] += layout.tour_size(group.places)
                kept = layout.parts * (user.visited + self._own_places(group, user, epoch))
                self._host_s[user.host] += self._hosts[user.host].adding(kept) / 4
                self._store((kept + layout.public_lanes * user.examples) * self._width)
            self._send(len(group.users), 0)
        for host, costs in enumerate(self._hosts):
            self._host_s[host] += costs.encrypting(encrypted[host])
            if count := batches[host]:
                self._host_s[host] += costs.steps(count, examples[host] // count)
        count, before, trips = batches.total(), self._other_s, products.trip_sizes(layout)
        self._send(3 * count, count * sum(map(sum, trips)) * self._width)
        self._send(0, count * 4 * layout.batch_size * self._plain)  # two tickets, there and back
        self._other_s += count * _HAND_OVERS * self._slot_s
        runtime_s = self._other_s - before
        served_s = sum(self._server.trip(*trip, count) for trip in trips)
        self._other_s += served_s
        # Of the key server's work, only decryption runs outside the interpreter's lock.
        unlocked_s = self._server.decrypting(count * sum(sent for sent, _ in trips))
        self._end_round(served_s - unlocked_s + runtime_s / 2)

    def tour(self, found: list[_Group], epoch: int) -> None:
        """One group's walk has one terminal at work at a time."""
        layout, slowest = self._layout, 0.0
        last = epoch == self._settings.epochs
        for group in filter(self._tours, found):
            costs, count = self._hosts[group.users[0].host], len(group.users)
            size, places = layout.tour_size(group.places), group.places
            hops, before = group.hops, self._other_s
            self._send(hops, hops * (size * self._width + 2 * count))
            self._other_s += hops * costs.checking(size) + count * costs.adding(size)
            self._other_s += self._server.padding(count * size) + self._server.serving(0, size)
            self._send(4, size * self._width)
            if layout.lanes == 2:
                self._other_s += costs.encrypting(size) + self._server.serving(size, places)
                self._send(1, (size + places) * self._width)
            if last:
                self._to_columns(group.users[0].host, places, 1)
            self._other_s += self._host_s.pop(group.users[0].host, 0)
            slowest = max(slowest, self._other_s - before)
        self._end_round(slowest)
        for group in filter(self._tours, found):
            size = layout.column_count(group.places) if last else group.places
            for user in group.users[1:]:
                self._host_s[user.host] += self._hosts[user.host].checking(size)
                self._send(2, size * self._width)
            self._store(min(len(self._hosts), len(group.users)) * size * self._width)
        self._end_round()

    def tree(self, found: list[_Group]) -> None:
        settings = self._settings
        for _ in range(settings.walk_steps):
            carried = Counter[int]()
            for user in (user for group in found for user in group.users if user.friends):
                copies = min(settings.walk_width, user.friends)
                costs, received = self._hosts[user.host], copies * user.examples
                carried[user.host] += user.examples
                self._host_s[user.host] += costs.checking(received) + costs.adding(received)
                parcels = copies * chunk_count(user.examples, self._layout.batch)
                self._send(1 + min(parcels, user.friends), received * (self._width + 3))
                self._store(received * self._width)
            for host, count in carried.items():
                self._host_s[host] += self._hosts[host].encrypting(count)
            self._end_round()

    def recommend(self, found: list[_Group]) -> None:
        settings, layout = self._settings, self._layout
        for group in found:
            shared = chunk_count(group.places, layout.scores_each) if self._tours(group) else 0
            for user in group.users:
                own, traced = self._own_places(group, user, settings.epochs), 0
                batches = chunk_count(user.examples, layout.batch)
                if shared and batches:
                    fresh = own - self._own_places(group, user, settings.epochs - 1)
                    each = fresh // batches
                    traced = layout.batches_to_trace(group.places, own, [each] * batches)
                    own -= fresh * traced // batches
                self._to_columns(user.host, layout.padded(own), bool(own))
                runs = shared + chunk_count(layout.padded(own), layout.scores_each)
                opened, costs = runs + traced + 2, self._hosts[user.host]
                self._host_s[user.host] += costs.scoring(runs, traced) + costs.encrypting(opened)
                self._other_s += self._server.serving(opened, 0)
                self._send(3, opened * (self._width + self._plain))
        self._end_round()

    def _tours(self, group: _Group) -> bool:
        return self._settings.route == "tour" and len(group.users) >= self._settings.min_cohort

    def _own_places(self, group: _Group, user: _User, epochs: int) -> int:
        """The unvisited places where a user has vectors besides the group's, after those epochs."""
        settings = self._settings
        if self._tours(group) and settings.sharing == "global":
            return 0
        if settings.init == "random" or not user.unvisited:
            return user.unvisited
        missed = (1 - user.sampled / user.unvisited) ** max(epochs - self._tours(group), 0)
        if settings.route == "tree":
            senders = min(settings.walk_steps * settings.walk_width, len(group.users) - 1)
            missed *= math.exp(-epochs * senders * group.mean_examples / group.places)
        return round(user.unvisited * (1 - missed))

    def _to_columns(self, host: int, rows: int, requests: int) -> None:
        layout, costs = self._layout, self._hosts[host]
        sent, returned = rows * layout.row_size, layout.column_count(rows)
        slots = rows * layout.parts * layout.factors
        self._host_s[host] += costs.masking_rows(rows) + costs.unmasking(returned, slots)
        self._other_s += self._server.serving(sent, returned, slots)
        self._send(requests, (sent + returned) * self._width)

    def _send(self, requests: float, size: float) -> None:
        self.bytes += requests * _REQUEST_BYTES + size
        self._other_s += (requests * _REQUEST + size * _SENT_BYTE) * self._slot_s

    def _store(self, size: float) -> None:
        self._other_s += size * _STORED_BYTE * self._slot_s

    def _end_round(self, at_least: float = 0.0) -> None:
        shared = (self._other_s + sum(self._host_s.values())) / self._cores / _BUSY
        self.seconds += max(shared, at_least, *self._host_s.values()) + _ROUND * self._slot_s
        self._host_s.clear()
        self._other_s = 0.0
