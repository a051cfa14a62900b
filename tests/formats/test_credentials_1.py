"""The first files of invitations and revocations. Never regenerate `v1/credentials`."""

import shutil
from pathlib import Path

import pytest
from cryptography import x509

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.identity import Identity
from veilmesh.protocols.runtime.revocations import REVOCATIONS_FILE, Revocations
from veilmesh.sim.deploy.papers import read_paper
from veilmesh.sim.deploy.register import Register

STORED = Path(__file__).parent / "v1" / "credentials"


def test_an_invitation_its_request_and_its_certificate_still_belong_together():
    invitation, digest = read_paper(STORED / "ann.invitation")
    assert (invitation.users, invitation.policy.budget) == (["ann"], 8)
    assert invitation.node.outbound_only
    request = read_paper(STORED / "ann.request")[0]
    assert request.invitation == digest
    assert request.fingerprint == "184e-b552-445c-ce13-649e-1c97-3d1e-da28"
    pem = read_paper(STORED / "ann.certificate")[0].certificate
    assert Identity.of(x509.load_pem_x509_certificate(pem.encode())).key == request.proven_key()


def test_the_register_knows_its_open_invitation():
    register = Register.read(STORED)
    assert register.invited["ann"].digest == read_paper(STORED / "ann.renewal")[1]
    assert (register.own_keys, register.operators) == (["ann"], ["operator"])


def test_the_list_opens_and_a_newer_format_does_not(tmp_path):
    known = Revocations.read(STORED)
    assert (known.sequence, known.revoked, list(known.floors)) == (2, {"ann"}, ["bob"])
    path = shutil.copytree(STORED, tmp_path / "newer") / REVOCATIONS_FILE
    path.write_text(path.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(InputError, match="from a newer release"):
        Revocations.read(path.parent)
