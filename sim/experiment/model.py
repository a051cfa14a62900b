"""What a run saves for newcomers: only what its terminals were all given, and its guarantee."""

from typing import Any, NamedTuple

import msgspec

from veilmesh.peers.model_file import Guarantee, SavedModel, model_bytes
from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.description import WHOLE_USER, Protocol
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import Items
from veilmesh.sim.options.fields import Options
from veilmesh.sim.results.summary import SEED_LEAK, Summary
from veilmesh.sim.tasks import task_kind

_NO_EPSILON = (
    "The run had no epsilon, so nothing bounds what this model shows of a user who took part. An "
    "item that few users had can show what they did."
)
_SEEDED = "The run was seeded: whoever knows or guesses the seed can take the noise off this model."
_CATALOGUE = (
    "The catalogue was read from users' rows, with no noise. It shows that someone had each "
    "listed item, even where that was one user. Give --items to avoid that."
)
_SCALE = (
    "The scale was read from users' rows, with no noise. It shows the lowest and the highest "
    "rating that anyone gave. Give --scale to avoid that."
)
_ATTACKED = "The run was an experiment with adversaries, who may have shaped this model."


class Trained(NamedTuple):
    protocol: Protocol[Any]
    settings: Any
    run: str | None
    catalogue: bytes  # both in msgpack
    output: bytes


def saved_model(trained: Trained, summary: Summary, options: Options) -> bytes | None:
    """A model that cannot be saved is noted in the summary: the run is paid for, and is kept."""
    protocol = trained.protocol
    if protocol.model is None or protocol.why_no_model(trained.settings):
        return None
    try:
        model: object = decode(trained.output, protocol.model.output_type)
    except Invalid as error:
        note = f"No model was saved, because the collector's output is not one ({error})."
        summary.notes.append(note)
        summary.warnings.append(note)
        return None
    saved = SavedModel(
        protocol=protocol.name,
        run=trained.run,
        privacy=msgspec.convert(summary.privacy, Guarantee, from_attributes=True),
        cautions=_cautions(trained, summary, options),
        settings=msgspec.Raw(encode(trained.settings)),
        catalogue=msgspec.Raw(trained.catalogue),
        model=msgspec.Raw(encode(model)),
    )
    return model_bytes(saved)


def _cautions(trained: Trained, summary: Summary, options: Options) -> list[str]:
    privacy, kind = summary.privacy, trained.protocol.catalogue
    budget = trained.protocol.privacy(trained.settings).budget
    cautions = []
    if privacy.epsilon is None or budget is None:
        cautions.append(_NO_EPSILON)
    else:
        cautions += [_SEEDED] * (SEED_LEAK in privacy.leaks)
        if budget.uncovered:
            cautions.append(f"Its epsilon does not cover {budget.uncovered}.")
        if budget.unit != WHOLE_USER:
            cautions.append(f"Its epsilon is for {privacy.unit}, and not for a user's whole data.")
    if summary.data is not None and kind is not None:  # or else nobody had the rows to read
        cautions += [_CATALOGUE] * (options.items is None)
        has_scale = kind is Items and "scale" in task_kind(trained.protocol).side_inputs
        cautions += [_SCALE] * (has_scale and options.scale is None)
    return cautions + [_ATTACKED] * (summary.attack is not None)
