"""The authority's commands and a device's, on folders with no process running."""

import asyncio
import os
import shutil
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from tests.cluster.standing import Standing
from veilmesh.peers.host import Host
from veilmesh.peers.policy import Policy
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.folder import NodeConfig, locked, read_toml
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.revocations import REVOCATIONS_FILE, Revocations
from veilmesh.protocols.runtime.wire.plan import users_digest
from veilmesh.sim.cli import credentials as cli
from veilmesh.sim.cli.init import init as init_command
from veilmesh.sim.cluster.authority import Authority
from veilmesh.sim.deploy.papers import Certified, Request, read_paper, write_paper
from veilmesh.sim.deploy.provision import Provisioner
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.tasks import SideInputs

ROOT, ANN = Path("cluster"), Path("ann")
INVITATION, REQUEST = Path("ann.invitation"), Path("ann.request")
CERTIFICATE = Path("ann.certificate")


def init(*peers, users=(), operator=None):
    cluster = Provisioner(ROOT, None, None)
    for name in peers:
        cluster.add_peer(name, None, users or [name])
    if operator:
        cluster.add_operator(operator)
    return cluster.apply({})


@pytest.fixture(autouse=True)
def founded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Standing(tmp_path) as ports:  # held, so that the courier meets nobody else
        Provisioner(ROOT, ports.address("keyserver"), ports.address("collector")).apply({})
        init("bob", "cyd")
        yield


def certify(request=REQUEST):
    cli.certify(request, read_paper(request)[0].fingerprint)


def admit(name="ann", folder=None):
    cli.join(Path(f"{name}.invitation"), folder)
    certify(Path(f"{name}.request"))
    cli.join(Path(f"{name}.certificate"), folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def why_refused(identity):
    return Revocations.read(ROOT / "keyserver").why_refused(identity)


def test_a_device_makes_a_key_that_no_other_file_holds(capsys):
    cli.invite("ann", user=["Ann Lee", "åsa"], budget=float("inf"), require_epsilon=True)
    INVITATION.write_bytes(INVITATION.read_bytes().replace(b"\n", b"\r\n"))  # as mail may
    cli.join(INVITATION)
    with pytest.raises(InputError, match="no certificate yet"):
        Credentials(ANN)
    assert "ann" not in Register.read(ROOT / "operator").peers
    shown = capsys.readouterr().out.partition("Fingerprint: ")[2].split()[0]
    cli.join(INVITATION)  # again, which must not spoil the request that was sent
    cli.certify(REQUEST, shown.upper().replace("-", " "))
    cli.join(CERTIFICATE)
    cli.join(CERTIFICATE)

    who = Credentials(ANN).identity
    assert (who.name, who.role, who.users_digest) == (
        "ann",
        "host",
        users_digest(["Ann Lee", "åsa"]),
    )
    policy = read_toml(ANN / "policy.toml", Policy)
    assert (policy.budget, policy.require_epsilon) == (float("inf"), True)
    assert read_toml(ANN / "node.toml", NodeConfig).listen == ""
    assert Register.read(ROOT / "operator").peers["ann"].address == ""
    secret = (ANN / "key.pem").read_bytes().splitlines()[1]
    assert [path for path, held in contents(Path()).items() if secret in held] == [ANN / "key.pem"]
    assert not any(b"PRIVATE" in path.read_bytes() for path in (INVITATION, REQUEST, CERTIFICATE))
    assert ANN.stat().st_mode & 0o077 == 0


def test_a_swapped_request_is_not_certified_and_an_invitation_serves_once():
    cli.invite("ann")
    cli.join(INVITATION)
    cli.join(INVITATION, Path("thief"), Path("swapped"))
    own, swapped = read_paper(REQUEST)[0], read_paper(Path("swapped"))[0]
    with pytest.raises(InputError, match="not the fingerprint") as refusal:
        cli.certify(Path("swapped"), own.fingerprint)
    assert swapped.fingerprint not in str(refusal.value)
    certify()
    with pytest.raises(InputError, match="has been used, for another key"):
        certify(Path("swapped"))
    with pytest.raises(InputError, match="not for the key that thief made"):
        cli.join(CERTIFICATE, Path("thief"))
    certify()  # the same key may ask again, if the answer was lost
    cli.join(CERTIFICATE)
    with pytest.raises(InputError, match="has been used"):
        cli.join(INVITATION)
    with pytest.raises(InputError, match="already has ann"):
        cli.invite("ann")


def test_a_request_must_prove_its_key_and_answer_the_invitation_as_it_was_written():
    cli.invite("ann")
    cli.join(INVITATION)
    request, other = read_paper(REQUEST)[0], Ed25519PrivateKey.generate()
    for forged, cause in [
        (replace(request, key=other.public_key().public_bytes_raw()), "not signed by the key"),
        (Request.signed("bob", request.invitation, other), "bob has no open invitation"),
        (Request.signed("operator", request.invitation, other), "no open invitation"),
    ]:
        write_paper(Path("forged"), forged)
        with pytest.raises(InputError, match=cause):
            certify(Path("forged"))
    write_paper(INVITATION, replace(read_paper(INVITATION)[0], users=["bob"]))
    cli.join(INVITATION)
    with pytest.raises(InputError, match="altered on its way"):
        certify()


def test_a_certificate_that_was_not_asked_for_changes_nothing():
    cli.invite("ann")
    cli.join(INVITATION)
    key, before = read_paper(REQUEST)[0].proven_key(), contents(ANN)
    Path("other").mkdir()
    ours, other = Authority.load(ROOT / "authority"), Authority.create(Path("other"))
    for signer, role, users, cause in [
        (other, "host", ["ann"], "not from the authority"),
        (ours, "host", ["bob"], "other users"),
        (ours, "operator", ["ann"], "another holder"),
    ]:
        pem = signer.certify(key, "ann", role, users_digest(users), 0).decode()
        write_paper(CERTIFICATE, Certified(name="ann", certificate=pem))
        with pytest.raises(InputError, match=cause):
            cli.join(CERTIFICATE)
    assert contents(ANN) == before


@pytest.mark.parametrize(
    "text", ["", "\0\xff", 'kind = "request"\nformat = 2', 'kind = "renewal"\nname = "../up"']
)
def test_a_file_of_another_kind_is_named(text):
    INVITATION.write_text(text)
    with pytest.raises(InputError, match=r"ann\.invitation is not an invitation"):
        cli.join(INVITATION)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (lambda: cli.revoke("dan"), "has no dan; it has keyserver, collector, operator, bob, cyd"),
        (lambda: cli.rotate("dan"), "has no dan"),
        (lambda: cli.rotate("authority"), "has no authority"),
        (lambda: cli.revoke("collector"), "is a server"),
        (lambda: cli.revoke(), "give either"),
        (lambda: cli.revoke(resend=True), "nothing has been revoked"),
        (lambda: cli.revoke("bob", Path("nowhere")), "holds no cluster's authority"),
        (lambda: cli.invite("Bob"), "already has Bob"),
        (lambda: cli.invite("keyserver-2"), "reserved"),
        (lambda: cli.invite("../up"), "letters, digits"),
        (lambda: cli.invite("ann", user=["bob"]), "already has a terminal on bob"),
        (lambda: cli.invite("ann", out=Path("no/such/folder")), "No such file"),
        (lambda: init(operator="bob"), "already has bob"),
    ],
)
def test_a_mistake_changes_nothing(command, cause):
    before = contents(Path())
    with pytest.raises(InputError, match=cause):
        command()
    assert contents(Path()) == before


def test_join_overwrites_no_folder():
    cli.invite("ann")
    before = contents(ROOT)
    for folder in (ROOT / "bob", ROOT / "authority", ROOT):
        with pytest.raises(InputError, match="is in use"):
            cli.join(INVITATION, folder)
    assert contents(ROOT) == before


@pytest.mark.parametrize("stage", ["invited", "certified", "revoked"])
def test_init_leaves_an_invited_or_revoked_peer_and_its_user_alone(stage):
    folder = ROOT / "ann"
    cli.invite("ann")
    cli.join(INVITATION, folder)
    if stage != "invited":
        admit(folder=folder)
    if stage == "revoked":
        cli.revoke("ann")
    before = contents(folder)
    with pytest.raises(InputError, match=r"leaves it alone|never issued again"):
        init("ann")
    with pytest.raises(InputError, match=r"has a terminal on ann|in the ledger of ann"):
        init("dan", users=["ann"])
    Path("edges.csv").write_text("source,target\nann,bob\nbob,ann\n")
    cluster = Provisioner(ROOT, None, None)
    cluster.add_peer("bob", None)
    cluster.deal("edges", Path("edges.csv"), DGC_LDP, DGC_LDP.settings(), SideInputs())
    cluster.apply({})
    assert (cluster.left_out, cluster.register.peers["bob"].users) == (["ann"], ["bob"])
    assert contents(folder) == before


def test_revoking_is_for_good_and_an_invitation_can_be_withdrawn():
    cli.revoke("operator")
    with pytest.raises(InputError, match="already revoked"):
        cli.revoke("operator")
    with pytest.raises(InputError, match="for good"):
        cli.rotate("operator")
    shutil.rmtree(ROOT / "operator")
    (ROOT / "operator").mkdir()  # which would ask `init` to fill it
    assert init(operator="olga") == ["olga"]
    assert Credentials(ROOT / "olga").identity.role == "operator"
    assert why_refused(Credentials(ROOT / "olga").identity) is None
    assert not (ROOT / "operator" / "key.pem").exists()

    cli.invite("ann")
    cli.join(INVITATION)
    cli.revoke("ann")
    with pytest.raises(InputError, match="no open invitation"):
        certify()


def test_a_revoked_peers_user_returns_only_with_a_stated_budget():
    cli.revoke("bob")
    with pytest.raises(InputError, match="Give --budget what is left"):
        cli.invite("ann", user=["bob"])
    cli.invite("ann", user=["bob"], budget=3)
    with pytest.raises(InputError, match="already has a terminal on ann"):
        cli.invite("dan", user=["bob"], budget=3)
    admit()
    assert read_toml(ANN / "policy.toml", Policy).budget == 3
    assert Register.read(ROOT / "authority").holders() == {"bob": "ann", "cyd": "cyd"}


@pytest.mark.parametrize("name", ["bob", "operator", "collector", "keyserver", "keyserver-2"])
def test_a_rotation_changes_the_key_and_nothing_else(name):
    cluster = Provisioner(ROOT, None, None)
    with Standing(Path()) as ports:
        cluster.set_servers(2, [ports.address("second")], None)
        cluster.apply({})
        old, before = Credentials(ROOT / name).identity, contents(ROOT / name)
        cli.rotate(name)
    new, after = Credentials(ROOT / name).identity, contents(ROOT / name)
    changed = {path.name for path in after if after[path] != before.get(path)}
    assert changed == {"key.pem", "certificate.pem", REVOCATIONS_FILE}
    assert (new.name, new.role, new.users_digest) == (old.name, old.role, old.users_digest)
    assert (why_refused(old), why_refused(new)) == (f"this key of {name} was replaced", None)


def test_what_init_issues_after_a_rotation_is_good_and_the_old_key_stays_refused():
    old = Credentials(ROOT / "bob").identity
    cli.rotate("bob")
    init("bob", users=["ben"])
    assert why_refused(old)
    assert why_refused(Credentials(ROOT / "bob").identity) is None


@pytest.mark.parametrize("when_certified", [False, True])
def test_a_folder_that_has_moved_makes_its_new_key_itself(when_certified):
    moved = (ROOT / "bob").rename("away")
    old, store = Credentials(moved).identity, (moved / "state.db").read_bytes()
    cli.rotate("bob", when_certified=when_certified)
    assert (why_refused(old) is None) == when_certified
    for folder, cause in [(Path("new"), "empty ledger"), (ROOT / "cyd", "is cyd's")]:
        with pytest.raises(InputError, match=cause):
            cli.join(Path("bob.invitation"), folder)
    cli.join(Path("bob.invitation"), moved)
    assert Credentials(moved).identity == old
    admit("bob", moved)
    assert why_refused(old)
    assert why_refused(Credentials(moved).identity) is None
    assert (moved / "state.db").read_bytes() == store


def test_an_invitation_does_not_outlive_a_later_rotation_or_a_revocation():
    moved = (ROOT / "bob").rename("away")
    cli.rotate("bob")
    cli.join(Path("bob.invitation"), moved)
    moved.rename(ROOT / "bob")
    cli.rotate("bob")
    with pytest.raises(InputError, match="replaced since"):
        certify(Path("bob.request"))
    moved = (ROOT / "cyd").rename("away")
    cli.rotate("cyd")
    cli.join(Path("cyd.invitation"), moved)
    cli.revoke("cyd")
    with pytest.raises(InputError, match="was revoked"):
        certify(Path("cyd.request"))


def test_a_store_that_holds_a_list_can_be_carried_into_another_cluster():
    async def revoked_in(folder):
        host = Host(folder, RealMachine(), outbound_only=True)
        await host.start()
        host.shut_down()
        return host.gate.revocations.revoked

    cli.revoke("cyd")
    assert asyncio.run(revoked_in(ROOT / "bob")) == {"cyd"}
    old, register = ROOT.rename("old"), Register.read(Path("old/authority"))
    Provisioner(ROOT, register.keyserver, register.collector).apply({})
    init("bob")
    shutil.copy(old / "bob" / "state.db", ROOT / "bob")
    assert asyncio.run(revoked_in(ROOT / "bob")) == set()


class Crash(BaseException):
    pass


def test_a_crash_at_any_step_of_a_rotation_leaves_a_key_that_works(monkeypatch):
    rename, states = os.replace, set()

    def crash_later(*paths):
        nonlocal left
        if (left := left - 1) < 0:
            raise Crash
        rename(*paths)

    for step in [0, 1, 2, 2, 1, 3, 4, 5]:  # each starts from what the one before has left
        left, old = step, Credentials(ROOT / "bob").identity
        with monkeypatch.context() as patch:
            patch.setattr("veilmesh.sim.deploy.issuing.Office._catch_up", lambda _: None)
            patch.setattr(os, "replace", crash_later)
            with pytest.raises(Crash):
                cli.rotate("bob")
        credentials = Credentials(ROOT / "bob")
        credentials.load_contexts()
        assert Revocations.read(ROOT / "authority").why_refused(credentials.identity) is None
        states.add((credentials.identity == old, (ROOT / "bob" / "next-key.pem").exists()))
    assert len(states) == 4
    cli.rotate("bob")
    assert why_refused(old)


def test_a_restored_authority_undoes_nothing():
    shutil.copytree(ROOT / "authority", "backup")
    cli.revoke("bob")
    cli.rotate("cyd")
    second = Credentials(ROOT / "cyd").identity
    shutil.rmtree(ROOT / "authority")
    shutil.copytree("backup", ROOT / "authority")
    with pytest.raises(InputError, match="never issued again"):
        init("bob")
    cli.rotate("cyd")
    known = Revocations.read(ROOT / "authority")
    assert (known.sequence, known.revoked, len(known.lists)) == (3, {"bob"}, 1)
    assert known.why_refused(second)


def test_a_restored_authority_gives_no_second_budget_and_spoils_no_later_register():
    cli.invite("ann")
    shutil.copytree(ROOT / "authority", "backup")
    admit()
    cli.join(INVITATION, Path("again"), Path("again.request"))
    shutil.rmtree(ROOT / "authority")
    shutil.copytree("backup", ROOT / "authority")
    before = contents(Path())
    for command in (
        lambda: certify(Path("again.request")),
        lambda: cli.invite("ann"),
        lambda: cli.revoke("ann"),  # it would say that ann has no certificate
        lambda: init("dan"),
    ):
        with pytest.raises(InputError, match=r"operator/register\.json has ann.*from a backup"):
            command()
    assert contents(Path()) == before
    cli.revoke("bob")
    shutil.copy(ROOT / "operator" / "register.json", ROOT / "authority")
    cli.revoke("ann")
    assert why_refused(Credentials(ANN).identity)


@pytest.mark.parametrize("other", [lambda: cli.invite("ann"), lambda: cli.rotate("bob")])
def test_init_does_not_undo_a_command_that_ran_meanwhile(other):
    cluster = Provisioner(ROOT, None, None)
    cluster.add_peer("bob", None, ["ann"])
    with locked(ROOT / "authority"), pytest.raises(RunFailed, match="another command is using"):
        cluster.apply({})
    other()
    before = contents(ROOT)
    with pytest.raises(RunFailed, match="another command has changed"):
        cluster.apply({})
    assert contents(ROOT) == before


def test_init_deals_among_the_usual_peers_that_are_left(capsys):
    def deal(rows):
        Path("edges.csv").write_text(f"source,target\n{rows}")
        init_command(ROOT, data=Path("edges.csv"), protocol="dgc-ldp")
        return Register.read(ROOT / "authority").holders()

    assert deal("a,b\nb,c\n")["c"] == "peer-3"
    cli.revoke("peer-3")
    holders = deal("a,b\nb,c\nc,d\n")
    assert (holders["c"], holders["d"]) == ("peer-3", "peer-1")
    assert "The rows of c were not dealt" in capsys.readouterr().out
    cli.revoke("peer-1")
    cli.revoke("peer-2")
    with pytest.raises(InputError, match="no peer is left to take the user e"):
        deal("a,e\n")


def test_join_shows_every_budget_of_an_invitation(capsys):
    cli.invite("ann", budget=1)
    paper = read_paper(INVITATION)[0]
    policy = replace(paper.policy, budgets={"friends": 900}, delta=1)
    write_paper(INVITATION, replace(paper, policy=policy))
    cli.join(INVITATION)
    assert "epsilon 1, but 900 for friends, with delta 1." in capsys.readouterr().out


def test_lists_that_disagree_are_both_obeyed_in_either_order():
    first, second = Authority.load(ROOT / "authority"), Authority.load(ROOT / "authority")
    first.refuse(["bob"])
    second.refuse(floors={"cyd": 2})
    second.refuse(floors={"cyd": 5})
    one, other = Revocations.read(ROOT / "bob"), Revocations.read(ROOT / "bob")
    for known, order in ((one, (first, second)), (other, (second, first))):
        assert all(known.add(each.revocations.lists) for each in order)
        assert (known.revoked, known.floors) == ({"bob"}, {"cyd": 5})
    assert one.digest == other.digest


def test_it_says_so_when_no_server_has_the_list(capsys):
    for name in ("keyserver", "collector", "cyd"):
        (ROOT / name).rename(name)
    with pytest.raises(RunFailed, match="no server has it yet"):
        cli.revoke("bob")
    said = capsys.readouterr().out
    assert "not yet with: keyserver, collector, cyd" in said
    assert "confirmed by" not in said
    assert Revocations.read(ROOT / "authority").revoked == {"bob"}


def test_a_list_that_was_edited_is_not_taken_for_an_empty_one():
    cli.revoke("bob")
    path = ROOT / "cyd" / REVOCATIONS_FILE
    text = path.read_text()
    at = text.index('"signature":"') + 20
    path.write_text(text[:at] + ("A" if text[at] != "A" else "B") + text[at + 1 :])
    with pytest.raises(InputError, match=r"is damaged.*not signed by this cluster's authority"):
        Revocations.read(ROOT / "cyd")
