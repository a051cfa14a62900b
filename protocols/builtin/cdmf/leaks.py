"""What a run with given settings promises, and what it still gives away, worst first."""

from veilmesh.protocols.builtin.cdmf.settings import USUAL_COHORT, CdmfSettings
from veilmesh.protocols.core.description import Privacy, Weakness

_TREE = (
    "Recipients of a gradient see which places the sender trained on. Visited places recur every "
    "epoch and sampled ones do not, and the recipient's own scores tell them apart after one.",
    "The collector picks who enrols and who counts as absent, and so can narrow down which "
    "friends receive a user's gradient. It is told who could not hand a parcel on. If it knows "
    "which friend was out of reach, that shows one hop of a walk, and who carried it.",
)
_TREE_ORACLE = (
    "Opening scores is a decryption oracle: a dishonest terminal can have a friend's gradient "
    "opened, so the tree walk holds against curious terminals only."
)
_TOUR_ORACLE = "Opening scores is a decryption oracle: a dishonest terminal"
_SHARED = ("tree", "tour")  # the routes on which gradients reach other users
_POISON = (
    "Nothing stops a terminal from adding a poisoned value. Overflow is almost always detected and "
    "reported; a poison that stays in range is not. Masks do not hide an overflowed value from "
    "the key server."
)
_RELAYED: dict[str | None, tuple[str, ...]] = {
    "tour": (
        "The relay shows the collector the order of each tour, who was skipped and who closed it. "
        "A token's size does not depend on anyone's visits.",
    ),
    "tree": (
        "The relay shows the collector which friends get each user's parcels. Their size gives the "
        "number of places that the sender trained on, and so how many it has visited.",
    ),
}
_ALWAYS = (
    "The collector and the key server learn each user's city and who took part; users learn "
    "who else is in their group of friends.",
    "The key server sees how many batches each terminal trains and scores, and its learning rate "
    "to a power of two, and so roughly how many places the user has visited; a few counts show "
    "exactly. Timing tells the collector the rough count, and the operator gets each host's exact "
    "count of examples.",
)


def _tour(min_cohort: int, reader: str) -> tuple[str, ...]:
    return (
        f"{reader} can read the sum of gradients "
        f"over a cohort of at least {min_cohort} users, itself included. By comparing epochs or "
        "runs whose cohorts differ, it can read one named user's visits.",
        "In such a sum, a place with one visitor shows that visitor's user vector, and equal rows "
        "link one person's places. In a small cohort that is most visits.",
        "An honest user's own scores, and its errors in the last epoch, show which places somebody "
        "in its group has visited. In a group with few places in common, nearly equal values "
        "link the places of one unnamed visitor.",
        "A terminal that closes a tour or relays its result can replace the public vectors. By "
        "spoiling one place's vector it, and the collector, can see who trains on that place. Any "
        "member can also stop its group's sharing.",
        "The quorum raises the cohort's floor only among those who enrolled, and the collector "
        "picks who does.",
    )


def privacy(settings: CdmfSettings) -> Privacy:
    leaks: list[str] = []
    weaknesses: list[Weakness] = []
    if settings.plaintext:
        weaknesses.append("plaintext")
        leaks.append(
            "Nothing is encrypted: whoever receives a gradient or a tour's total can read it."
        )
    elif settings.insecure_key_bits:
        weaknesses.append("short-key")
        leaks.append(
            f"A {settings.insecure_key_bits}-bit key is too short: treat every ciphertext as "
            "readable by whoever holds it."
        )
    encrypts = not settings.plaintext
    guarantee = "none" if weaknesses else "paillier"
    if settings.route == "tree":
        weaknesses.append("tree-walk")
        leaks += (_TREE[0], *[_TREE_ORACLE] * encrypts, _TREE[1], _POISON)
        leaks += [_collusion("all that the terminal received")] * encrypts
    elif settings.route == "tour":
        if settings.min_cohort < USUAL_COHORT:
            weaknesses.append("small-cohort")
        everything = "the gradient of every member of that terminal's group"
        leaks += _tour(settings.min_cohort, _TOUR_ORACLE if encrypts else "Any terminal")
        leaks += (_POISON, *[_collusion(everything)] * encrypts)
    else:
        leaks.append("This is not differential privacy.")
    leaks += _ALWAYS
    if settings.key == "subgroup" and encrypts:
        leaks.append(
            "The subgroup key rests on the hidden-subgroup assumption as well as Paillier's own."
        )
    return Privacy(
        guarantee=guarantee,
        unit="one user's check-ins",
        leaks=tuple(leaks),
        relay_leaks=_RELAYED.get(settings.route, ()),
        weaknesses=tuple(weaknesses),
        exact_releases=settings.epochs if settings.route in _SHARED else 0,
        trusts=("keyserver", "collector", "peers") if settings.route in _SHARED else ("keyserver",),
    )


def _collusion(seen: str) -> str:
    return (
        f"This is not differential privacy. A key server that colludes with a terminal sees {seen}."
    )
