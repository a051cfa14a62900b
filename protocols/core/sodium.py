"""libsodium's ristretto255 group, through `rbcl`."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from veilmesh.protocols.core.errors import InputError

try:
    import rbcl
except OSError as error:
    with suppress(OSError):  # the loader's message begins with the copy that it could not load
        if (copy := Path(str(error).partition(": ")[0])).parent == Path(tempfile.gettempdir()):
            copy.unlink()
    raise InputError(
        f"libsodium cannot be loaded from {tempfile.gettempdir()} ({error}); set TMPDIR to a "
        "folder that has room and is not mounted noexec"
    ) from None

# Each import of rbcl writes the 3 MB library to a temporary file, and leaves it there.
with suppress(KeyError, AttributeError, OSError):
    Path(sys.modules["rbcl._sodium"].lib_path).unlink()

point_from_hash: Callable[[bytes], bytes] = rbcl.crypto_core_ristretto255_from_hash
reduce_scalar: Callable[[bytes], bytes] = rbcl.crypto_core_ristretto255_scalar_reduce
# Raises RuntimeError for bytes that are not a point's one encoding, and for the identity.
multiply: Callable[[bytes, bytes], bytes] = rbcl.crypto_scalarmult_ristretto255
