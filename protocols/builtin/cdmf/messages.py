"""What the parties of `cdmf` say. Ciphertexts travel as runs of fixed-width bytes.

Places are numbered within their city, and cities in the order of their names.
"""

from typing import Annotated, Literal

from msgspec import Meta

from veilmesh.protocols.core.records import Message

TOUR_ATTEMPTS = 4
OVERFLOW = "its model overflowed: training diverged, or a terminal added a poisoned value"

Index = Annotated[int, Meta(ge=0)]
Digest = Annotated[bytes, Meta(max_length=32)]
Attempt = Annotated[int, Meta(ge=1, le=TOUR_ATTEMPTS)]


# From the collector to terminals. All but `Spread` are answered with `Done`.


class Enrol(Message, frozen=True):
    pass


class Train(Message, frozen=True):
    epoch: int


class RollCall(Message, frozen=True):
    pass


class StartTour(Message, frozen=True):
    epoch: int
    attempt: Attempt
    absent: list[Index]


class Spread(Message, frozen=True):
    """Fetch the tour's result from the first of `route`, who fetches it from the next."""

    epoch: int
    route: list[Index]


class Fetched(Message, frozen=True):
    succeeded: bool  # a friend's failure is no refusal by this terminal


class Hand(Message, frozen=True):
    """Take one step of the tree walk."""

    epoch: int
    step: int
    absent: list[Index]


class Handed(Message, frozen=True):
    arrived: bool  # every parcel did; it names no friend, though the collector may infer which


class Recommend(Message, frozen=True):
    pass


# From the collector to the key server.


class CloseEnrolment(Message, frozen=True):
    pass


class Roster(Message, frozen=True):
    cities: list[int | None]  # of each terminal; None if it did not enrol


class WhoClosed(Message, frozen=True):
    epoch: int


class Closers(Message, frozen=True, omit_defaults=True):
    terminals: list[int]  # those who were given their group's pads
    left_out: list[int] = []  # members of those groups who are not in the cohort


# From terminals to the key server.


class Join(Message, frozen=True):
    city: Index
    rules: Digest  # of the settings and quorum that the terminal's policy accepted


class WantTerms(Message, frozen=True):
    pass


class Terms(Message, frozen=True):
    n: bytes  # with `h`, the public key; both empty in plaintext
    h: bytes
    pad_secret: bytes
    start_seed: bytes  # of the city's common random start
    city_size: int
    group: list[int]


class MaskedBatch(Message, frozen=True):
    epoch: int
    batch: Index
    ciphertexts: bytes


class MaskedErrors(Message, frozen=True):
    epoch: int
    batch: Index
    user_rate: float
    ticket: bytes
    ciphertexts: bytes


class MaskedProducts(Message, frozen=True):
    epoch: int
    batch: Index
    ticket: bytes
    ciphertexts: bytes


class Multiplied(Message, frozen=True):
    """The answer to each of a batch's three trips. The ticket goes back with the next."""

    ticket: bytes
    ciphertexts: bytes


class ReleasePads(Message, frozen=True):
    epoch: int
    factors: Digest
    cohort: list[Index]


class MaskedTotal(Message, frozen=True):
    """Asks for a tour's total with one place to a ciphertext."""

    epoch: int
    ciphertexts: bytes


class Closed(Message, frozen=True):
    """The tour's result is ready to spread. Answered with `Done`."""

    epoch: int


class AwaitClosed(Message, frozen=True):
    """Answered with `Done` once the closer of the asker's group has said `Closed`."""

    epoch: int


class MaskedRows(Message, frozen=True):
    """Asks for place vectors as columns, for the whole group or for the sender alone."""

    purpose: Literal["group", "own"]
    ciphertexts: bytes


class Ciphertexts(Message, frozen=True):
    ciphertexts: bytes


class Open(Message, frozen=True):
    what: Literal["user vector", "scores"]
    ciphertexts: bytes


class Opened(Message, frozen=True):
    plaintexts: bytes


# Between terminals.


class Token(Message, frozen=True):
    """A tour's running sum."""

    epoch: int
    attempt: Attempt
    factors: Digest  # of the public vectors that the gradients were computed on
    added: list[Index]
    skipped: list[Index]
    total: bytes


class Backtrack(Message, frozen=True):
    token: Token | None  # None when the walk has ended further on


class WantFactors(Message, frozen=True):
    epoch: int
    route: list[Index]


class Factors(Message, frozen=True):
    """A group's public vectors: rows to train on, or after the last epoch columns to score."""

    ciphertexts: bytes


class Parcel(Message, frozen=True):
    """One batch's gradients on a tree walk."""

    tag: Annotated[bytes, Meta(min_length=16, max_length=16)]  # so that it is applied once
    carry: bool  # whether the walk goes on from the recipient
    places: list[Index]
    gradients: bytes


class Parcels(Message, frozen=True):
    epoch: int
    step: int
    parcels: list[Parcel]
