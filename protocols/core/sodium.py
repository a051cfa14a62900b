"""libsodium's ristretto255 group, through `rbcl`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import rbcl

# Each import of rbcl writes the 3 MB library to a temporary file, and leaves it there.
with suppress(KeyError, AttributeError, OSError):
    Path(sys.modules["rbcl._sodium"].lib_path).unlink()

point_from_hash: Callable[[bytes], bytes] = rbcl.crypto_core_ristretto255_from_hash
reduce_scalar: Callable[[bytes], bytes] = rbcl.crypto_core_ristretto255_scalar_reduce
# Raises RuntimeError for bytes that are not a point's one encoding, and for the identity.
multiply: Callable[[bytes, bytes], bytes] = rbcl.crypto_scalarmult_ristretto255
