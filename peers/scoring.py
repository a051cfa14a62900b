"""A host's side of `--holdout`: it keeps rows from its terminals' roles, and pays for scoring."""

import asyncio
from functools import cached_property

from msgspec.structs import replace

from veilmesh.peers.ledger import Ledger
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import SUM_KEYSERVER
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.outputs import Recommendations
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.holdout.roles import on_scores
from veilmesh.protocols.primitives.holdout.scorers import Scorer, Split, scorer_for
from veilmesh.protocols.primitives.holdout.settings import Holdout
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.protocols.runtime.scoring import ScoringParty
from veilmesh.protocols.runtime.session import Session


class _Terminal(ScoringParty):
    __slots__ = ("_ledger",)

    def __init__(self, session: Session, me: int, ledger: Ledger) -> None:
        super().__init__(session, me)
        self._ledger = ledger

    def charge(self, total: float) -> None:
        if self.session.ended.is_set():  # the next run's ledger has been read without this charge
            raise Refused("the run has ended")
        self._ledger.charge(self.run.users[self.me], total)


class Scoring:
    def __init__(
        self, session: Session, holdout: Holdout, policy: Policy, earlier: Ledger | None
    ) -> None:
        """Raises `Refused`. `earlier` is the protocol's ledger, which is charged first."""
        plan, privacy = session.plan, holdout.privacy
        try:
            policy.check(plan.protocol, privacy)
            _check_trust(session, policy)
        except Refused as error:
            raise Refused(f"for --holdout, {error}") from None
        assert privacy.budget
        self._session, self._holdout = session, holdout
        self._splits: dict[int, Split] = {}
        self._withheld: dict[str, set[str]] = {}  # each user's items that their role never met
        self.ledger = Ledger(
            session.node.store,
            plan.dataset,
            f"{plan.id} holdout",
            privacy.budget,
            policy.lifetime_budget(plan.dataset, privacy.budget.unit),
            policy.delta,
            after=earlier,
        )

    @cached_property
    def _scorer(self) -> Scorer:
        return scorer_for(self._session.protocol, self._session.settings, self._session.catalogue)

    def hold_out(self, rows: dict[str, Rows]) -> dict[str, Rows]:
        """What is left for the roles. The run's stored key draws the same after a restart."""
        session, kept = self._session, {}
        for terminal in session.parties:
            user = session.run.users[terminal]
            random = ScoringParty(session, terminal).random("split")
            split = self._scorer.split(rows[user], self._holdout.share, random)
            self._splits[terminal], kept[user] = split, split.kept
            self._withheld[user] = set(rows[user]["item"]).difference(split.kept["item"])
        return kept

    def for_user(self, user: str, output: object) -> object:
        """A role's output less its hits, which are items that the user already has."""
        if not isinstance(output, Recommendations):
            return output
        withheld = self._withheld[user]
        return replace(output, items=[item for item in output.items if item not in withheld])

    def stand_by(self, party: NodeParty, role: asyncio.Task[object]) -> None:
        """Be ready to score a role that has been spawned, and has yet to take its first step."""
        if self._session.ended.is_set():
            return
        dismissed = party.dismissed = asyncio.Event()

        async def finish() -> object:
            await party.serving()
            if party.refusal is not None:
                return None
            dismissed.set()
            return await asyncio.shield(role)

        own, split = _Terminal(self._session, party.me, self.ledger), self._splits.pop(party.me)
        own.take_requests(on_scores(own, self._holdout, self._scorer, split, finish))


def _check_trust(session: Session, policy: Policy) -> None:
    """An owner who accepts only local noise has not agreed to rely on a key server."""
    if "keyserver" in (session.privacy.trusts or ()) or session.privacy.noise is not None:
        return
    accepted = (registry.find(name) for name in policy.protocols if name in registry.LOCATIONS)
    if not any(protocol.keyserver == SUM_KEYSERVER for protocol in accepted):
        raise Refused("its policy must also accept a protocol that makes secure sums")
