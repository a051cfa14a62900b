import pytest

from tests.sim.report.summaries import summary
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.comparison.store import MANIFEST, Finished, Store


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.begin({"a"}, overwrite=False)
    store.save(Finished(key="a", jobs=1, result=summary()))
    store.publish({"comparison.csv": b"first", "quality-epsilon.png": b"picture"})
    return store


def test_more_runs_extend_a_comparison(store):
    assert store.begin({"a", "b"}, overwrite=False) is None
    assert store.load("a").result == summary()
    assert store.load("b") is None


def test_the_tables_of_other_runs_are_moved_and_not_lost(store):
    aside = store.begin({"b"}, overwrite=False)
    assert (aside / "comparison.csv").read_bytes() == b"first"
    assert not list(store.folder.glob("quality-*"))
    assert store.load("a")


def test_a_table_that_no_comparison_made_is_not_lost_either(tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    assert (Store(tmp_path).begin({"a"}, overwrite=False) / "runs.csv").read_text() == "mine"


def test_overwrite_forgets_finished_runs(store):
    assert store.begin({"a"}, overwrite=True) is None
    assert store.load("a") is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record[:100],
        lambda record: record.replace(b'"format":1', b'"format":2', 1),
        lambda record: record.replace(b'"key":"a"', b'"key":"b"'),
    ],
)
def test_a_damaged_or_foreign_record_is_not_used(store, damage):
    path = store.folder / "finished" / "a.json"
    path.write_bytes(damage(path.read_bytes()))
    assert store.load("a") is None


@pytest.mark.parametrize(("text", "message"), [('{"format":2}', "has format 2"), ("{", "be read")])
def test_a_folder_of_another_format_is_refused(store, text, message):
    (store.folder / MANIFEST).write_text(text)
    with pytest.raises(InputError, match=message):
        store.begin({"a"}, overwrite=False)


def test_one_comparison_at_a_time(store):
    with store.locked(), pytest.raises(InputError, match="another command"), store.locked():
        pass
