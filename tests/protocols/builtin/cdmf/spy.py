"""What terminals learnt, seen from inside."""

from collections import defaultdict
from types import SimpleNamespace

from veilmesh.protocols.builtin.cdmf.terminal import role, training


def spy_on_learning(monkeypatch):
    """On the virtual engine: each terminal's examples by epoch, and its scores, as floats."""
    record = SimpleNamespace(batches=defaultdict(dict), scores={}, members={})
    train_epoch, score_places = role.train_epoch, role.score_places

    async def training_spy(member, model, epoch):
        record.members[member.party.me] = member
        record.batches[epoch][member.party.me] = training.draw_batches(
            member.home,
            member.settings.negatives,
            member.layout.batch,
            member.party.random("examples", epoch),
        )
        return await train_epoch(member, model, epoch)

    async def scoring_spy(member, *arguments):
        scores = await score_places(member, *arguments)
        record.scores[member.party.me] = {place: score / 2**32 for place, score in scores.items()}
        return scores

    monkeypatch.setattr(role, "train_epoch", training_spy)
    monkeypatch.setattr(role, "score_places", scoring_spy)
    return record
