"""What the parties of a `mirec` run say. Arrays are little-endian, 32 bits an entry."""

import numpy as np
from msgspec.structs import replace

from veilmesh.protocols.builtin.mirec.maths.graph import NEIGHBOURS
from veilmesh.protocols.builtin.mirec.maths.model import Layout, Model, Samples
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import SequenceModel, Validated
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.arrays import Singles
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion


def unpack_degrees(data: bytes, items: int) -> Singles:
    degrees = arrays.unpack(data, items, "the degrees")
    if degrees.min() < 1:
        raise Invalid("the degrees must be at least 1")
    return degrees


def unpack_rows(data: bytes, layout: Layout, what: str) -> Singles:
    return arrays.unpack(data, layout.items * layout.factors, what).reshape(layout.items, -1)


class PackedModel(Message, frozen=True):
    parameters: bytes
    degrees: bytes
    graph: bytes  # empty with --no-global

    @classmethod
    def of(cls, model: Model) -> "PackedModel":
        graph = b"" if model.graph is None else arrays.pack(model.graph)
        return cls(arrays.pack(model.parameters), arrays.pack(model.degrees), graph)

    def unpack(self, layout: Layout, settings: MirecSettings) -> Model:
        return Model(
            layout,
            arrays.unpack(self.parameters, layout.size, "the model"),
            unpack_degrees(self.degrees, layout.items),
            None if settings.no_global else unpack_rows(self.graph, layout, "the graph term"),
        )


class WholeModel(SequenceModel, frozen=True, kw_only=True):
    """The collector's output. Its parameters begin with the embeddings and the biases."""

    rest: PackedModel  # without those, so that it is no larger than what terminals were sent

    @classmethod
    def of(cls, model: Model, curve: list[Validated], chosen: int) -> "WholeModel":
        named, packed = model.layout.named(model.parameters), PackedModel.of(model)
        embeddings, biases = arrays.pack(named["embeddings"]), arrays.pack(named["biases"])
        rest = replace(packed, parameters=packed.parameters[len(embeddings) + len(biases) :])
        return cls(embeddings=embeddings, biases=biases, curve=curve, chosen=chosen, rest=rest)

    def packed(self) -> PackedModel:
        return replace(self.rest, parameters=self.embeddings + self.biases + self.rest.parameters)


class PackedLesson(Message, frozen=True):
    negatives: bytes
    neighbours: bytes  # empty unless they come from the ItemCF table

    @classmethod
    def of(cls, samples: Samples) -> "PackedLesson":
        listed = b"" if samples.neighbours is None else samples.neighbours.astype("<i4").tobytes()
        return cls(arrays.pack_indices(samples.negatives), listed)

    def unpack(self, items: int, settings: MirecSettings) -> Samples:
        negatives = arrays.unpack_indices(self.negatives, items, "the negatives")
        if len(negatives) != min(settings.negatives, items):
            raise Invalid(f"a round has {min(settings.negatives, items):,} negatives")
        if not settings.sums_pairs:
            return Samples(negatives, None)
        if len(self.neighbours) == 4 * items * NEIGHBOURS:
            listed = np.frombuffer(self.neighbours, "<i4").reshape(items, NEIGHBOURS)
            if listed.max() < items:
                return Samples(negatives, listed)
        raise Invalid(f"each item must have {NEIGHBOURS} neighbours in the catalogue")


class Census(SumQuestion, frozen=True):
    """Collector to all: a 1 for each of your items."""


class Pairs(SumQuestion, frozen=True):
    """Collector to all: your part of the ItemCF table."""


class Convolve(SumQuestion, frozen=True):
    """Collector to all: your items' mean embedding, in the row of each."""

    embeddings: bytes
    degrees: bytes


class Train(SumQuestion, frozen=True):
    """Collector to a cohort: your gradient."""

    model: PackedModel
    lesson: PackedLesson


class Validate(SumQuestion, frozen=True):
    """Collector to all: how well does this model rank your validation item?"""

    model: PackedModel


class Finish(Message, frozen=True):
    """Collector to all: rank with this model, and keep the result."""

    model: PackedModel
