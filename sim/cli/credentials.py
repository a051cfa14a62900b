"""`veilmesh invite`, `join`, `certify`, `rotate` and `revoke`."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veilmesh.protocols.core.errors import InputError, RunFailed, listed
from veilmesh.sim.cli.console import printable
from veilmesh.sim.cli.policy_flags import (
    Accept,
    Allow,
    Budget,
    OneExactRelease,
    RequireEpsilon,
    policy_changes,
)

if TYPE_CHECKING:
    from veilmesh.peers.policy import Policy
    from veilmesh.sim.deploy.issuing import Delivery, Office

Cluster = Annotated[Path, typer.Option(metavar="FOLDER", help="The folder that `init` made.")]
Out = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The file to write. Default: in this folder.")
]
_CLUSTER = Path("cluster")
_NAMES_SHOWN = 20


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def _quoted(path: Path | str) -> str:
    return shlex.quote(str(path))


@contextmanager
def _naming_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        raise InputError(f"{error.filename}: {error.strerror}") from None


@contextmanager
def _office(cluster: Path) -> Iterator["Office"]:
    from veilmesh.sim.deploy.issuing import open_office

    with _naming_files(), open_office(cluster) as office:
        yield office


def _terms(users: list[str], policy: "Policy") -> str:
    others = "refuses" if policy.require_epsilon else "also accepts"
    allows = f" It allows {', '.join(policy.allow)}." * bool(policy.allow)
    # `invite` writes no exceptions, but the device's owner need not take that on trust.
    exceptions = "".join(f", but {each:g} for {what}" for what, each in policy.budgets.items())
    return (
        f"It serves {listed(users)}. For each user, data set and unit, the lifetime budget is "
        f"epsilon {policy.budget:g}{exceptions}, with delta {policy.delta:g}. It {others} runs "
        f"that have no epsilon.{allows}"
    )


def invite(
    name: Annotated[str, typer.Argument(help="The new peer's name.")],
    user: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A user of the device. Repeatable. Default: NAME."),
    ] = None,
    budget: Budget = None,
    accept: Accept = None,
    allow: Allow = None,
    require_epsilon: RequireEpsilon = None,
    one_exact_release: OneExactRelease = None,
    cluster: Cluster = _CLUSTER,
    out: Out = None,
) -> None:
    """Invite a device that makes its own key, and only calls out."""
    changes = policy_changes(budget, accept, allow, require_epsilon, one_exact_release)
    out = out or Path(f"{name}.invitation")
    with _office(cluster) as office:
        invitation = office.invite(name, user or (), changes, out)
    _say(
        f"Invited {name}. {_terms(invitation.users, invitation.policy)}",
        f"Send {out}, which holds no secret, to the device, and run there:",
        f"  veilmesh join {_quoted(out.name)}",
    )


def join(
    file: Annotated[Path, typer.Argument(help="An invitation, or the certificate that follows.")],
    folder: Annotated[
        Path | None, typer.Argument(help="This process's folder. Default: its name.")
    ] = None,
    out: Out = None,
) -> None:
    """On a device: answer an invitation with a new key's request, or install its certificate."""
    from veilmesh.sim.deploy import joining, papers

    paper, digest = papers.read_paper(file)
    if isinstance(paper, papers.Request):
        raise InputError(f"{file} is a request; it goes to the authority, for `veilmesh certify`")
    folder = folder or Path(paper.name)
    if isinstance(paper, papers.Certified):
        with _naming_files():
            holder = joining.install(paper, folder)
        _say(f"Installed the certificate of {holder.name} in {folder}.")
        if not holder.generation:
            _say(f"  veilmesh peer {_quoted(folder)} --data DATASET=FILE")
        elif holder.role != "operator":
            _say("If it is running, it takes up the new key by itself.")
        return
    out = out or Path(f"{paper.name}.request")
    with _naming_files():
        request = joining.make_request(paper, digest, folder)
        papers.write_paper(out, request)
    _say(f"Made a key for {paper.name}, which stays in {folder}.")
    if isinstance(paper, papers.Invitation):
        _say(
            f"{_terms(paper.users, paper.policy)} You may change that in {folder / 'policy.toml'}.",
            f"It will call {paper.node.keyserver} and {paper.node.collector}.",
        )
    _say(
        f"Fingerprint: {request.fingerprint}",
        f"Send {out} to the authority, and tell them the fingerprint in another way, such as by "
        "phone. Once they confirm it, install their answer:",
        f"  veilmesh join {paper.name}.certificate {_quoted(folder)}",
    )


def certify(
    file: Annotated[Path, typer.Argument(help="A request, from `veilmesh join`.")],
    fingerprint: Annotated[
        str,
        typer.Option(
            metavar="DIGITS",
            help="What `join` printed. Get it from the device's owner, and not with the request.",
        ),
    ],
    cluster: Cluster = _CLUSTER,
    out: Out = None,
) -> None:
    """Certify the key that an invited device has made."""
    from veilmesh.sim.deploy.papers import Request, read_paper

    if not isinstance(request := read_paper(file)[0], Request):
        raise InputError(f"{file} is not a request; it goes to the device, for `veilmesh join`")
    out = out or Path(f"{request.name}.certificate")
    with _office(cluster) as office:
        is_new = (
            request.name in office.register.invited and request.name not in office.register.peers
        )
        delivery = office.certify(request, fingerprint, out)
    _say(
        f"Certified {request.name}. Send {out}, which holds no secret, back, and run there:",
        f"  veilmesh join {_quoted(out.name)} [FOLDER]",
    )
    if is_new and request.name in office.register.peers and (moved := office.stale_operators()):
        register = cluster / "authority" / "register.json"
        _say(f"So that runs wait for it, copy {register} into the folder of {listed(moved)}.")
    if delivery:
        _report(delivery, cluster)


def rotate(
    name: Annotated[str, typer.Argument(help="A peer, an operator or a server.")],
    cluster: Cluster = _CLUSTER,
    when_certified: Annotated[
        bool,
        typer.Option(
            "--when-certified",
            help="If its folder has moved, keep the old key good until `certify`. Not for a "
            "stolen key.",
        ),
    ] = False,
    out: Out = None,
) -> None:
    """Replace a key, and keep its holder's ledger. The old key is then refused."""
    out = out or Path(f"{name}.invitation")
    with _office(cluster) as office:
        is_done, delivery = office.rotate(name, out, at_once=not when_certified)
    if is_done:
        _say(f"Replaced the key in {cluster / name}. A process that runs there takes it up.")
    else:
        _say(
            f"The folder of {name} is not in {cluster}, so it must make its new key itself. "
            + ("It is shut out until then." if delivery else "The old one is good until then."),
            f"Send {out}, which holds no secret, to its machine, and run there:",
            f"  veilmesh join {_quoted(out.name)} FOLDER",
        )
    if delivery:
        _report(delivery, cluster)


def revoke(
    name: Annotated[str | None, typer.Argument(help="A peer or an operator.")] = None,
    cluster: Cluster = _CLUSTER,
    resend: Annotated[
        bool, typer.Option("--resend", help="Only deliver the list again, and say who has it.")
    ] = False,
) -> None:
    """Shut a peer or an operator out for good, with no restart."""
    from veilmesh.sim.deploy.issuing import way_back

    if resend == (name is not None):
        raise InputError("give either the name of a peer or an operator, or --resend")
    with _office(cluster) as office:
        delivery = office.deliver() if name is None else office.revoke(name)
    if delivery is None:
        _say(f"Withdrew the invitation to {name}, who had no certificate yet.")
        return
    if name is not None:
        peer = office.register.peers.get(name)
        effect = (
            f"New runs leave out {listed(peer.users)}; one under way keeps its quorum"
            if peer
            else "Its open run, if any, ends"
        )
        _say(f"Revoked {name}. {effect}.", f"{way_back(office.role_of(name))}.")
    _report(delivery, cluster)


def _report(delivery: "Delivery", cluster: Path) -> None:
    _say(f"List of revocations number {delivery.sequence}:")
    for state, names in (
        ("confirmed by", delivery.confirmed),
        ("put in the folders of", delivery.filed),
        ("not yet with", delivery.lacking),
    ):
        if names:
            _say(f"  {state}: {listed(names, _NAMES_SHOWN)}")
    _say(*(f"  {name} did not confirm: {why}" for name, why in delivery.failed.items()))
    again = f"`veilmesh revoke --resend --cluster {_quoted(cluster)}`"
    if delivery.reached_nobody:
        raise RunFailed(f"the list is signed, but no server has it yet; {again} tries again")
    if delivery.lacking:
        _say(f"The rest learn it from the first process that they meet. {again} checks.")


COMMANDS: tuple[Callable[..., None], ...] = (invite, join, certify, rotate, revoke)
