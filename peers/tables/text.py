"""From bytes to text."""

import charset_normalizer

from veilmesh.peers.tables.problems import Unreadable

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    # Ids are not prose, and scoring them as prose mistakes UTF-8 for other encodings. With no
    # sample to score, the first encoding that fits every byte wins.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise Unreadable(None, "this is not text in a known encoding; save it as UTF-8")
    return str(match), match.encoding
