from graphlib import TopologicalSorter

import grimp

RUNTIME = "veilmesh.protocols.runtime"


def test_modules_of_the_runtime_import_each_other_in_a_circle_only_for_annotations():
    graph = grimp.build_graph(
        "veilmesh.protocols", exclude_type_checking_imports=True, cache_dir=None
    )
    imports = {
        m: graph.find_modules_directly_imported_by(m) for m in graph.find_descendants(RUNTIME)
    }
    order = list(TopologicalSorter(imports).static_order())  # a circle raises, and is named
    upwards = ["link", "machine", "endpoint", "asking", "party", "session", "node"]
    assert sorted(upwards, key=lambda name: order.index(f"{RUNTIME}.{name}")) == upwards
