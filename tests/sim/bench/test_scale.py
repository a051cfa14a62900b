import psutil

from veilmesh.sim.bench import scale


def test_memory_is_weighed_where_only_root_may_see_shared_pages(monkeypatch):
    def denied(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "memory_full_info", denied)
    assert scale._memory(psutil.Process()) > 1 << 20
