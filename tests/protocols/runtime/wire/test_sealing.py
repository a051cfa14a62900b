import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.wire.frames import Sealed
from veilmesh.protocols.runtime.wire.sealing import Seal


def share(key):
    return key.public_key().public_bytes_raw()


def pair():
    left, right = X25519PrivateKey.generate(), X25519PrivateKey.generate()
    return Seal(left, share(right)), Seal(right, share(left))


def test_both_directions_open_and_hide_the_text():
    left, right = pair()
    there, back = left.close(b"a gradient"), right.close(b"a gradient")
    assert right.open(there) == left.open(back) == b"a gradient"
    assert b"gradient" not in there.box
    assert there.box != back.box


def test_a_replay_is_rejected():
    left, right = pair()
    sealed = left.close(b"once")
    right.open(sealed)
    with pytest.raises(Invalid, match="replayed"):
        right.open(sealed)


def test_altered_reflected_and_stale_frames_are_rejected():
    left, right = pair()
    sealed = left.close(b"text")
    flipped = Sealed(sealed.counter, bytes([sealed.box[0] ^ 1]) + sealed.box[1:])
    renumbered = Sealed((9).to_bytes(8), sealed.box)
    restarted = pair()[1]
    for seal, frame in [(right, flipped), (right, renumbered), (left, sealed), (restarted, sealed)]:
        with pytest.raises(Invalid, match="altered"):
            seal.open(frame)
    assert right.open(sealed) == b"text"


def test_unusable_key_shares_are_rejected():
    key = X25519PrivateKey.generate()
    for bad in (bytes(32), b"short", share(key)):
        with pytest.raises(Invalid, match="key share"):
            Seal(key, bad)
