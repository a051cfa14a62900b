"""The rows of `veilmesh attack`, imported on first use. `base` says how to write one."""

from typing import NamedTuple

from veilmesh.sim.adversaries.aims import AIMS

_HERE = "veilmesh.sim.attacks"


class Entry(NamedTuple):
    location: str  # of its function
    cpu_s: float  # roughly, so that the slowest start first
    tries: str
    promise: str


_UNCHANGED = "The run gives the same output."
_UNCHANGED_OR_SAID = "The run gives the same output, or says who was lost. It never hangs."
_CUT_OFF = "Such a device is cut off, and the honest users finish."
_CUT_OFF_IN_TIME = "Such a device is cut off before it takes much memory, and honest users finish."
_CLUSTERS_KEPT = "With up to 5% of users lying, the clusters keep 85% of their quality."
_WITHIN_EPSILON = "It guesses no better than epsilon allows."

# The adversaries that `run` also takes: each one's function, CPU seconds and promise.
_ACTIVE = {
    "drop": ("network:drop", 6, _UNCHANGED_OR_SAID),
    "delay": ("network:delay", 6, _UNCHANGED),
    "duplicate": ("network:duplicate", 6, _UNCHANGED),
    "reorder": ("network:reorder", 6, _UNCHANGED),
    "partition": ("network:partition", 6, _UNCHANGED_OR_SAID),
    "tamper": ("network:tamper", 6, _UNCHANGED_OR_SAID),
    "replay": ("network:replay", 6, _UNCHANGED_OR_SAID),
    "garbage": ("hosts:garbage", 2, _CUT_OFF),
    "oversize": ("hosts:oversize", 10, _CUT_OFF_IN_TIME),
    "slow-read": ("hosts:slow_read", 24, _CUT_OFF_IN_TIME),
    "flood": ("hosts:flood", 8, _CUT_OFF_IN_TIME),
    "impersonate": ("hosts:impersonate", 4, "A device can speak only for its own users."),
    "sybil": ("hosts:sybil", 2, "Only users whom the cluster has certified can take part."),
    "fake-degree": ("liars:fake_degree", 19, _CLUSTERS_KEPT),
    "fake-edges": ("liars:fake_edges", 8, _CLUSTERS_KEPT),
    "poison": (
        "poison:attack",
        21,
        "Huge or malformed values are left out, or in cdmf stop the run. False values that "
        "stay in range are not caught.",
    ),
    "overspend": (
        "collector.repeats:overspend",
        4,
        "A device gives no new answer past its budget, even after a restart.",
    ),
    "re-ask": (
        "collector.repeats:re_ask",
        4,
        "A repeated question gets the same answer, even after a restart.",
    ),
    "both-ends": (
        "collector.both_ends:attack",
        3,
        "Under --one-end, the second end of a friendship refuses, even after a restart.",
    ),
    "small-cohort": (
        "collector.sums:small_cohort",
        3,
        "The key server opens only sums of enough users.",
    ),
    "difference": (
        "collector.sums:difference",
        8,
        "A round's sum is opened once. Between rounds, only noise protects a user.",
    ),
    "swap-key": (
        "collector.plans:swap_key",
        2,
        "A device follows only a plan that the operator signed.",
    ),
    "lower-noise": (
        "collector.sums:lower_noise",
        3,
        "A sum opened on any terms but those that users were given is nonsense.",
    ),
}

_CURIOUS = {
    "link-inference": (
        10,
        "The collector studies the noisy reports, to guess who is linked to whom.",
        _WITHIN_EPSILON,
    ),
    "invert-gradient": (
        10,
        "Whoever receives a user's update works back from it to that user's ratings or visits.",
        "With the default settings, one update allows no better than a blind guess.",
    ),
    "item-ids": (
        12,
        "A friend watches which places keep coming up in a user's messages.",
        "With the default settings, that allows no better than a blind guess.",
    ),
    "cohort-rows": (
        8,
        "The collector notes which items move in the sums that a user is part of.",
        "None: exact sums are known to give this away.",
    ),
    "oracle": (
        50,
        "A user has the key server decrypt friends' messages, passing them off as its own scores.",
        "A sum that is still on its way decrypts to noise. A finished one is known to leak, and "
        "peers that allow one exact release make no second.",
    ),
    "membership": (
        50,
        "The collector, knowing everyone's data, guesses from the sums whose data was used.",
        "Under central differential privacy, it guesses no better than the noise allows.",
    ),
    "reconstruct": (
        12,
        "The collector or a user guesses hidden ratings from the reports or the published model.",
        _WITHIN_EPSILON,
    ),
    "keyserver-view": (
        23,
        "The key server guesses where a user has been from the masked values that it decrypts.",
        "Beyond how many visits there were, they allow no better than a blind guess.",
    ),
    "whereabouts": (
        8,
        "The servers guess a user's city, or how many places they have, from what that user sends.",
        "Where places have an epsilon, that allows no better than a blind guess.",
    ),
    "in-clear": (
        10,
        "Two organisations and the servers search their messages for ids, values and labels.",
        "Nobody finds any that it should not have.",
    ),
    "forest-view": (
        20,
        "Each of two organisations works out the other's data from what it is sent.",
        "With an epsilon, A guesses no better than that allows, and B no better than chance. "
        "Without, the forest is known to give this away.",
    ),
}

ATTACKS = (
    {
        name: Entry(f"{_HERE}.{function}", cpu_s, AIMS[name], promise)
        for name, (function, cpu_s, promise) in _ACTIVE.items()
    }
    | {
        "collusion": Entry(
            f"{_HERE}.collector.collusion:attack",
            2,
            "All servers but one pool their secrets, to read a user's part of a sum.",
            "With --noise every-server, one honest server leaves all the noise that epsilon needs.",
        )
    }
    | {
        name: Entry(f"{_HERE}.curious.{name.replace('-', '_')}:attack", *entry)
        for name, entry in _CURIOUS.items()
    }
)
