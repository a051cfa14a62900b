"""The collector: it paces the rounds, and sees no gradient, factor or recommendation."""

from collections.abc import Collection, Sequence

from veilmesh.protocols.builtin.cdmf import messages
from veilmesh.protocols.builtin.cdmf.costs import ENROLMENT_ALLOWANCE, allowances
from veilmesh.protocols.builtin.cdmf.maths.geography import Atlas
from veilmesh.protocols.builtin.cdmf.maths.groups import components, groups, routes
from veilmesh.protocols.builtin.cdmf.register import cohort_floor
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.errors import Invalid, listed
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.party import KEYSERVER, Party, Step
from veilmesh.protocols.core.records import Done, Message

_SPREAD_ATTEMPTS = 3

Questions = list[tuple[Sequence[int], Message]]


async def collector(party: Party, settings: CdmfSettings, catalogue: Places) -> None:
    party.progress("enrolling")
    allow = ENROLMENT_ALLOWANCE
    await party.broadcast(Step(0, "enrol"), messages.Enrol(), Done, allow=allow)
    closing = messages.CloseEnrolment()
    roster = await party.request(
        KEYSERVER, Step(0, "roster"), closing, messages.Roster, allow=allow
    )
    if len(roster.cities) != len(party.run.users):
        raise Invalid("the key server's roster does not fit the plan")
    enrolled = [terminal for terminal, city in enumerate(roster.cities) if city is not None]
    allow, walking = allowances(settings, len(party.run.users), Atlas(catalogue).largest)
    walks = _Walks(party, settings, groups(party.run.friends, roster.cities), walking)
    for epoch in range(1, settings.epochs + 1):
        party.progress(f"epoch {epoch} of {settings.epochs}: training")
        train = messages.Train(epoch)
        trained = await party.broadcast(Step(epoch, "train"), train, Done, to=enrolled, allow=allow)
        if settings.route:
            party.progress(f"epoch {epoch} of {settings.epochs}: sharing along the {settings.walk}")
            await (walks.tour if settings.route == "tour" else walks.tree)(
                epoch, {*trained.answers}
            )
    walks.note_who_learned_alone()
    party.progress("opening each user's recommendations")
    step = Step(settings.epochs + 1, "recommend")
    ranked = await party.broadcast(step, messages.Recommend(), Done, to=enrolled, allow=allow)
    if overflowed := sum(messages.OVERFLOW in why for why in ranked.missing.values()):
        party.note(
            "Users who got no recommendations because their model overflowed, through divergence "
            f"or a poisoned gradient: {overflowed:,}."
        )


class _Walks:
    def __init__(
        self, party: Party, settings: CdmfSettings, groups: list[list[int]], allow: float
    ) -> None:
        self._party, self._settings, self._groups, self._allow = party, settings, groups, allow
        self._friends = party.run.friends
        self._current = [set(group) for group in groups]  # who holds each group's latest vectors
        self._cut_off: set[int] = set()
        self._unheard: set[int] = set()  # who got a tour's total that lacks their own gradient
        self._stranded: set[int] = set()  # who could not hand a tree's parcel to a friend

    async def tree(self, epoch: int, trained: set[int]) -> None:
        """Whoever missed a step is sent nothing at the next, but is asked in case it is back."""
        present = trained
        for step in range(1, self._settings.walk_steps + 1):
            questions: Questions = [
                (sorted(trained.intersection(group)), messages.Hand(epoch, step, absent))
                for group in self._groups
                for absent in [sorted(set(group) - present)]
                if len(group) > 1
            ]
            if not questions:
                return
            gathered = await self._party.gather(
                Step(epoch, f"hand {step}"), questions, messages.Handed,
                partial=True, allow=self._allow,
            )  # fmt: skip
            present = set(gathered.answers)
            self._stranded.update(who for who in present if not gathered.answers[who].arrived)

    async def tour(self, epoch: int, present: set[int]) -> None:
        closers: set[int] = set()
        left_out: list[int] = []
        for attempt in range(1, messages.TOUR_ATTEMPTS + 1):
            starts = self._starts(epoch, attempt, present, closers)
            if not starts:
                break
            await self._round(Step(epoch, f"tour {attempt}"), starts)
            closed = await self._closers(epoch, attempt)
            closers, left_out = set(closed.terminals), closed.left_out
            if self._starts(epoch, attempt, present, closers):
                roll_call: Questions = [(sorted(present), messages.RollCall())]
                present = await self._round(Step(epoch, f"roll call {attempt}"), roll_call)
        reached = await self._spread(epoch, present, closers)
        self._unheard |= reached.intersection(left_out)
        for number, group in enumerate(self._groups):
            self._current[number] = reached.intersection(group) or self._current[number]
            if len(group) >= self._settings.min_cohort:
                self._cut_off |= present.intersection(group) - reached

    def _starts(self, epoch: int, attempt: int, present: set[int], closers: set[int]) -> Questions:
        """A start in each group that is yet to close, and has a part that can meet the floor."""
        starts: Questions = []
        random = self._party.random("starts", epoch).child(attempt)
        for group, current in zip(self._groups, self._current, strict=True):
            parts = components(self._friends, present.intersection(group))
            part = max(parts, key=lambda part: len(current.intersection(part)), default=[])
            able = sorted(current.intersection(part))
            floor = cohort_floor(self._party.run, self._settings, len(group))
            if closers.isdisjoint(group) and len(able) >= floor:
                start = messages.StartTour(epoch, attempt, sorted(set(group) - set(part)))
                starts.append(([able[random.below(len(able))]], start))
        return starts

    async def _closers(self, epoch: int, attempt: int) -> messages.Closers:
        """Stored, since the answer can change and a restarted collector must retrace its steps."""
        party, key = self._party, f"closers {epoch} {attempt}"
        closers = party.restore(key, messages.Closers)
        if closers is None:
            step, question = Step(epoch, f"closers {attempt}"), messages.WhoClosed(epoch)
            closers = await party.request(KEYSERVER, step, question, messages.Closers)
            party.checkpoint(key, closers)
        return closers

    async def _spread(self, epoch: int, present: set[int], closers: set[int]) -> set[int]:
        """Who got the new vectors. Those behind a lost friend are sent another way.

        Removes from `present` those who turn out to be gone.
        """
        reached: set[int] = set()
        for attempt in range(1, _SPREAD_ATTEMPTS + 1):
            questions: Questions = []
            for group in self._groups:
                members = present.intersection(group)
                found = routes(self._friends, members & (reached | closers), members)
                questions += [
                    ([terminal], messages.Spread(epoch, route))
                    for terminal, route in found.items()
                    if terminal not in reached
                ]
            if not questions:
                break
            gathered = await self._party.gather(
                Step(epoch, f"spread {attempt}"), questions, messages.Fetched,
                partial=True, allow=self._allow,
            )  # fmt: skip
            reached.update(who for who, fetched in gathered.answers.items() if fetched.succeeded)
            present.difference_update(gathered.missing)
        return reached

    async def _round(self, step: Step, questions: Questions) -> set[int]:
        if not questions:
            return set()
        gathered = await self._party.gather(step, questions, Done, partial=True, allow=self._allow)
        return set(gathered.answers)

    def note_who_learned_alone(self) -> None:
        party, route = self._party, self._settings.route
        floor = self._settings.min_cohort if route == "tour" else 2
        alone = [terminal for group in self._groups if len(group) < floor for terminal in group]
        if route and alone:
            party.note(
                f"Users who learned alone, as their group of friends in their city has fewer than "
                f"{floor}: {_names(party, alone)}."
            )
        if self._cut_off:
            party.note(
                "Users who learned alone in some epoch, as their group's tour fell short of its "
                f"cohort, failed or did not reach them: {_names(party, self._cut_off)}."
            )
        if self._unheard:
            party.note(
                "Users whose gradient was left out in some epoch, as their group's tour skipped "
                f"them: {_names(party, self._unheard)}."
            )
        if self._stranded:
            party.note(
                "Users who could not reach a friend in some epoch, so that a gradient may have "
                f"been left out of the rest of its walk: {_names(party, self._stranded)}."
            )


def _names(party: Party, terminals: Collection[int]) -> str:
    return listed([party.run.users[terminal] for terminal in sorted(terminals)])
