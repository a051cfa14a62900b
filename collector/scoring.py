"""The collector's side of `--holdout`: one more round, whose failure leaves the run standing."""

from veilmesh.collector.rounds import CollectorParty
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.primitives.holdout.roles import sum_scores
from veilmesh.protocols.primitives.holdout.scorers import scorer_for
from veilmesh.protocols.primitives.holdout.settings import Holdout
from veilmesh.protocols.runtime.wire.reports import Tally


async def tally_scores(party: CollectorParty, holdout: Holdout, published: object) -> Tally:
    """`party` has led the protocol, and `published` is what that returned."""
    session = party.session
    # A terminal that misses only this round has its output, and must not count as dropped.
    scoring = CollectorParty(session, party.progress)
    scoring.started = party.started
    gone = party.absences.keys() - set(party.returned)
    left = [terminal for terminal in range(len(party.run.users)) if terminal not in gone]
    party.progress("summing the scores on held-out rows")
    try:
        scorer = scorer_for(session.protocol, session.settings, session.catalogue)
        summed = await sum_scores(scoring, holdout, scorer, published, left)
    except RunFailed as error:
        return Tally(failure=session.explain(error))
    finally:
        party.rounds |= scoring.rounds
        party.rejected |= scoring.rejected
    return Tally(total=summed.total.tolist(), uploads=len(summed.terminals))
