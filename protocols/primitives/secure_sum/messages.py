"""What the three roles say in secure aggregation."""

from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters

Key = Annotated[bytes, Meta(min_length=32, max_length=32)]


class SumQuestion(Message, frozen=True):
    """Collector to terminals. A protocol's subclass adds the model or other public input."""

    terms: SumParameters


class Upload(Message, frozen=True):
    padded: bytes
    proof: bytes = b""


class PadSecretQuery(Message, frozen=True):
    """Terminal to key server."""


class PadSecret(Message, frozen=True):
    secret: Key


class TicketQuery(Message, frozen=True):
    """Collector to key server, under the step of the question, before it is put."""

    terms: SumParameters
    question: Key  # its digest
    cohort: list[int]  # or a batch of it
    challenge: Key  # its seed


class Tickets(Message, frozen=True):
    each: list[bytes]  # in the order of the query


class PadSumQuery(Message, frozen=True):
    """Collector to key server, under the step of the question."""

    terms: SumParameters
    question: Key  # its digest
    cohort: list[int]


class PadSum(Message, frozen=True):
    """The sum of the cohort's pads, less the noise."""

    words: bytes
