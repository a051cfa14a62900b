"""The rows of `veilmesh attack`, imported on first use. `base` says how to write one."""

_HERE = "veilmesh.sim.attacks"

# Each name's function, and roughly its CPU seconds, so that the slowest start first.
ATTACKS: dict[str, tuple[str, float]] = {
    # A hostile network.
    "drop": (f"{_HERE}.network:drop", 6),
    "delay": (f"{_HERE}.network:delay", 6),
    "duplicate": (f"{_HERE}.network:duplicate", 6),
    "reorder": (f"{_HERE}.network:reorder", 6),
    "partition": (f"{_HERE}.network:partition", 6),
    "tamper": (f"{_HERE}.network:tamper", 6),
    "replay": (f"{_HERE}.network:replay", 6),
    # Hostile terminals.
    "garbage": (f"{_HERE}.hosts:garbage", 2),
    "oversize": (f"{_HERE}.hosts:oversize", 10),
    "slow-read": (f"{_HERE}.hosts:slow_read", 24),
    "flood": (f"{_HERE}.hosts:flood", 8),
    "impersonate": (f"{_HERE}.hosts:impersonate", 4),
    "sybil": (f"{_HERE}.hosts:sybil", 2),
    # Lying terminals.
    "fake-degree": (f"{_HERE}.liars:fake_degree", 19),
    "fake-edges": (f"{_HERE}.liars:fake_edges", 8),
    "poison": (f"{_HERE}.poison:attack", 21),
    # A hostile collector.
    "overspend": (f"{_HERE}.collector.repeats:overspend", 4),
    "re-ask": (f"{_HERE}.collector.repeats:re_ask", 4),
    "small-cohort": (f"{_HERE}.collector.sums:small_cohort", 3),
    "difference": (f"{_HERE}.collector.sums:difference", 8),
    "swap-key": (f"{_HERE}.collector.plans:swap_key", 2),
    "lower-noise": (f"{_HERE}.collector.sums:lower_noise", 3),
    # Curious parties.
    "link-inference": (f"{_HERE}.curious.link_inference:attack", 10),
    "invert-gradient": (f"{_HERE}.curious.invert_gradient:attack", 10),
    "item-ids": (f"{_HERE}.curious.item_ids:attack", 12),
    "cohort-rows": (f"{_HERE}.curious.cohort_rows:attack", 8),
    "oracle": (f"{_HERE}.curious.oracle:attack", 30),
    "membership": (f"{_HERE}.curious.membership:attack", 30),
    "reconstruct": (f"{_HERE}.curious.reconstruct:attack", 12),
    "keyserver-view": (f"{_HERE}.curious.keyserver_view:attack", 23),
    "in-clear": (f"{_HERE}.curious.in_clear:attack", 10),
    "forest-view": (f"{_HERE}.curious.forest_view:attack", 9),
}
