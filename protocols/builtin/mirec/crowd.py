"""All that training asks of the users: sums."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from veilmesh.protocols.builtin.mirec.maths.model import Lesson, Model
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.primitives.learning.arrays import Indices, Singles


class Crowd(ABC):
    """Terminals behind a secure sum, or a table in this process."""

    @abstractmethod
    async def census(self) -> Floats:
        """How many users have each item."""

    @abstractmethod
    async def pairs(self) -> tuple[Indices, Floats]:
        """The ItemCF table's places that are not zero, ascending, and their weights."""

    @abstractmethod
    async def convolve(self, step: Step, embeddings: Singles, degrees: Singles) -> Floats:
        """At each item, the sum of its users' vectors."""

    @abstractmethod
    async def gradient(
        self, step: Step, cohort: Sequence[int], model: Model, lesson: Lesson
    ) -> Floats: ...

    @abstractmethod
    async def validate(self, step: Step, model: Model) -> Floats:
        """How many users have a validation item, and the sums of their HR@5 and NDCG@10."""
