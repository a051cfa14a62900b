import pytest

from veilmesh.protocols.runtime.wire.plan import Limits, Plan
from veilmesh.sim import InputError, RunFailed
from veilmesh.sim.deploy.pending import own_pending

PLAN = Plan(
    id="0" * 16,
    protocol="dgc-ldp",
    dataset="edges",
    settings=b"",
    catalogue=b"",
    users=[],
    hosts=[],
    limits=Limits(),
    expires=0,
)


def test_a_second_submit_of_one_run_is_refused_and_touches_nothing(tmp_path):
    with own_pending(tmp_path, "run") as first:
        first.save(PLAN)
        for _ in range(2):
            with pytest.raises(RunFailed, match="another submit"), own_pending(tmp_path, "run"):
                pass
        with own_pending(tmp_path, "another run") as other:
            assert other.load() is None
    with own_pending(tmp_path, "run") as again:
        assert again.load() == PLAN
        again.forget()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"\x82\xa6format\x01", b"\x81\xa6format\x02"])
def test_a_damaged_file_is_named_and_kept(tmp_path, content):
    with own_pending(tmp_path, "run") as pending:
        pending.path.write_bytes(content)
        with pytest.raises(InputError, match=f"{pending.path.name}.*charges its users again"):
            pending.load()
    assert pending.path.read_bytes() == content
