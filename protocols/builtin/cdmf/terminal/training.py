"""One epoch of a terminal's training."""

import asyncio
from collections.abc import Sequence

from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.maths.blinded import BlindedStep, Changes
from veilmesh.protocols.builtin.cdmf.maths.examples import Batch, draw_batches, random_start
from veilmesh.protocols.builtin.cdmf.maths.geography import district_profile, districts
from veilmesh.protocols.builtin.cdmf.maths.layout import PRIVATE, user_rate
from veilmesh.protocols.builtin.cdmf.messages import (
    MaskedBatch,
    MaskedErrors,
    MaskedProducts,
    Multiplied,
)
from veilmesh.protocols.builtin.cdmf.terminal.member import Member
from veilmesh.protocols.builtin.cdmf.terminal.model import (
    Gradient,
    Model,
    Trace,
    Vectors,
    add_to,
    common_vectors,
    pack_vector,
)
from veilmesh.protocols.core.party import Step


async def train_epoch(member: Member, model: Model | None, epoch: int) -> tuple[Model, Gradient]:
    """Update p and v, and return the changes to u, which take effect when the epoch ends."""
    settings, layout, cipher = member.settings, member.layout, member.cipher
    sampling = member.party.random("examples", epoch)
    batches = draw_batches(member.home, settings.negatives, layout.batch, sampling)
    places = [place for batch in batches for place in batch.places]
    if model is None and settings.init == "geo":
        model, changes = await _first_geo_epoch(member, batches)
    else:
        model = model or await _random_model(member)
        changes = await _blinded_epoch(member, model, epoch, batches)
        if layout.parts == 2:
            for place, change in zip(places, changes, strict=True):
                add_to(cipher, model.private, place, change[-1])
    lanes = [
        Vectors(places=places, ciphertexts=cipher.encode(change[lane] for change in changes))
        for lane in range(layout.public_lanes)
    ]
    return model, Gradient(lanes=lanes)


async def _blinded_epoch(
    member: Member, model: Model, epoch: int, batches: Sequence[Batch]
) -> Changes:
    """The next batch needs only the new p, so it starts while this one makes its third trip."""
    if not batches:
        return []
    changes: Changes = []
    started = await _change_user(member, model, epoch, 0, batches[0])
    for number, batch in enumerate(batches[1:], 1):
        finished, started = await asyncio.gather(
            _change_places(member, *started), _change_user(member, model, epoch, number, batch)
        )
        changes += finished
    return changes + await _change_places(member, *started)


async def _change_user(
    member: Member, model: Model, epoch: int, number: int, batch: Batch
) -> tuple[BlindedStep, MaskedProducts]:
    """A batch's first two trips. Returns what the third needs."""
    party, layout, cipher, costs = member.party, member.layout, member.cipher, member.costs
    rate = user_rate(member.settings, len(member.home.positives()))
    random = party.random("step", epoch).child(number)
    step = BlindedStep(cipher, layout, rate, member.settings.user_penalty, random)
    common = common_vectors(member, model.common)

    def mask() -> bytes:
        return cipher.encode(
            step.mask(model.user, model.rows(cipher, layout, common, batch.places))
        )

    masked = await party.offload(mask, costs.starting_step())
    operands = await member.ask_keyserver(
        Step(epoch, f"batch {number}"), MaskedBatch(epoch, number, masked), Multiplied
    )

    def predict() -> bytes:
        answer = cipher.decode(operands.ciphertexts, products.operands_size(layout))
        return cipher.encode(step.predict(answer, batch.targets))

    errors = await party.offload(predict, costs.predicting())
    terms = await member.ask_keyserver(
        Step(epoch, f"errors {number}"),
        MaskedErrors(epoch, number, rate, operands.ticket, errors),
        Multiplied,
    )

    def multiply() -> bytes:
        answer = cipher.decode(terms.ciphertexts, products.error_terms_size(layout))
        return cipher.encode(step.multiply(answer))

    masked = await party.offload(multiply, costs.multiplying())
    model.user = cipher.add(model.user, step.user_change)
    if epoch == member.settings.epochs and member.settings.route == "tour" and layout.parts == 2:
        slots = {place: at for at, place in enumerate(batch.places) if place not in model.private}
        errors, entries = cipher.encode([step.errors]), cipher.encode(step.user_entries)
        model.traces.append(Trace(slots=slots, errors=errors, user_entries=entries))
    return step, MaskedProducts(epoch, number, terms.ticket, masked)


async def _change_places(member: Member, step: BlindedStep, request: MaskedProducts) -> Changes:
    name = Step(request.epoch, f"products {request.batch}")
    updates = await member.ask_keyserver(name, request, Multiplied)
    size = products.updates_size(member.layout)
    return await member.party.offload(
        lambda: step.finish(member.cipher.decode(updates.ciphertexts, size)),
        member.costs.finishing(step.count),
    )


async def _first_geo_epoch(member: Member, batches: Sequence[Batch]) -> tuple[Model, Changes]:
    """While u and v are zero each error is its target, so the terminal needs no help."""
    party, layout, cipher, settings = member.party, member.layout, member.cipher, member.settings
    cells = party.public.memo(
        ("districts", member.home.city), lambda: districts(member.city.points, layout.factors)
    )
    positives = len(member.home.positives())
    decay = user_rate(settings, positives) * settings.user_penalty
    blinds = party.random("start blinds")

    def work() -> tuple[Model, Changes]:
        user = district_profile(cells, member.home.visited, layout.factors)
        gradients = []
        for batch in batches:
            gradient = pack_vector(layout.place_rate * user)
            in_lanes = [layout.in_lane(gradient, lane) for _, lane in layout.positions]
            gradients += in_lanes * sum(map(bool, batch.targets))
            user = user * (1 - len(batch.places) * decay)
        fresh = iter(cipher.load(cipher.encrypt_encoded([*gradients, pack_vector(user)], blinds)))
        changes, private, zero = [], {}, cipher.embed(0)
        for batch in batches:
            for place, target in zip(*batch, strict=True):
                changes.append([next(fresh) if target else zero for _ in layout.positions])
                if target and layout.parts == 2:
                    private[place] = changes[-1][-1]
        return Model(next(fresh), b"", {}, private), changes

    return await party.offload(work, member.costs.encrypting(positives * len(layout.positions)))


async def _random_model(member: Member) -> Model:
    party, layout, cipher = member.party, member.layout, member.cipher
    places = member.home.candidates if layout.parts == 2 else []
    user, *vectors = random_start(1 + len(places), layout.factors, party.random("start"))
    blinds = party.random("start blinds")

    def work() -> Model:
        packed = [
            layout.in_lane(pack_vector(vector / layout.gains[PRIVATE]), layout.lanes - 1)
            for vector in vectors
        ]
        *private, own = cipher.load(cipher.encrypt_encoded([*packed, pack_vector(user)], blinds))
        return Model(own, b"", {}, dict(zip(places, private, strict=True)))

    return await party.offload(work, member.costs.encrypting(1 + len(places), layout.factors))
