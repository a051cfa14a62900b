"""The file in which a run saves its public model.

It is `MODEL_MAGIC`, one byte for the format's version, the CRC-32 of the rest, and a `SavedModel`
in msgpack. The checksum finds damage, and is no signature.
"""

import zlib
from pathlib import Path

import msgspec

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.core.records import Record

MODEL_FILE = "model.veilmesh"
MODEL_MAGIC = b"\x89veilmesh model\n"
FORMAT = 1
LARGEST = 257 << 20  # a model and a catalogue each came in one message
_BODY_AT = len(MODEL_MAGIC) + 5


class Guarantee(Record, frozen=True, kw_only=True):
    """The run's, as in `result.json`."""

    guarantee: str
    unit: str
    epsilon: float | None
    delta: float | None
    leaks: list[str]
    claimed_by: str | None
    trusts: list[str] | None


class SavedModel(Record, frozen=True, kw_only=True):
    protocol: str
    run: str | None  # None for training with no network
    privacy: Guarantee
    cautions: list[str]  # what this file may give away, beyond the guarantee
    # Of the protocol's own types.
    settings: msgspec.Raw
    catalogue: msgspec.Raw
    model: msgspec.Raw


def model_bytes(saved: SavedModel) -> bytes:
    body = encode(saved)
    return MODEL_MAGIC + bytes([FORMAT]) + zlib.crc32(body).to_bytes(4) + body


def read_model(path: Path) -> SavedModel:
    too_large = InputError(f"{path}: a model has at most {LARGEST >> 20} MiB, and this has more")
    try:
        if path.stat().st_size > LARGEST:
            raise too_large
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)  # a pipe has no size to check beforehand
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > LARGEST:
        raise too_large
    if not MODEL_MAGIC.startswith(data[: len(MODEL_MAGIC)]):
        raise InputError(f"{path} is not a saved model; give a run's {MODEL_FILE}, or its folder")
    damaged = InputError(f"{path} is empty, cut off or damaged; copy it again")
    if len(data) <= _BODY_AT:
        raise damaged
    if (version := data[len(MODEL_MAGIC)]) > FORMAT:
        raise InputError(f"{path} is in format {version}, which needs a newer veilmesh")
    body = memoryview(data)[_BODY_AT:]
    if version != FORMAT or zlib.crc32(body).to_bytes(4) != data[_BODY_AT - 4 : _BODY_AT]:
        raise damaged
    try:
        return decode(body, SavedModel)
    except Invalid:
        raise damaged from None
