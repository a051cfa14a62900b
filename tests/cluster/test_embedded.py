"""Terminals inside an application, and one-user peers, against real servers."""

import asyncio
import gc
import logging
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import AsyncExitStack

import pytest

from tests.support import ROOT
from veilmesh.peers import InputError, Model, RunFailed, Terminal

USERS = ("ann", "bob", "cy", "di", "ed")
SECRET = "an-item-that-no-catalogue-has"


@pytest.fixture
def pilot(cluster, tmp_path):
    def begin(*users):
        done = cluster.init(users, "--budget=50")
        assert done.returncode == 0, done.stderr
        for name in ("collector", "keyserver"):
            cluster.start(name)
        (tmp_path / "items.csv").write_text("item\n" + "".join(f"i{n}\n" for n in range(12)))
        return "--items", tmp_path / "items.csv", "--scale=1:5"

    return begin


def in_plain_asyncio(main):
    asyncio.run(asyncio.wait_for(main(), 240))


async def spends_more(terminal):
    spent = terminal.budget()[0]["spent"]
    while terminal.budget()[0]["spent"] < spent + 0.3:  # noqa: ASYNC110
        await asyncio.sleep(0.01)


def process_state():
    logger = logging.getLogger("veilmesh")
    return (
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        (list(logger.handlers), logger.level, list(logging.getLogger().handlers)),
        (resource.getrlimit(resource.RLIMIT_NOFILE), gc.get_threshold()),
        asyncio.get_running_loop().get_exception_handler(),
        dict(os.environ),
        asyncio.all_tasks(),
        {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio")},
    )


@pytest.mark.wide
def test_an_application_gives_rows_gets_outputs_and_is_left_as_it_was(cluster, pilot):
    public, folder = pilot("ann"), cluster.root / "ann"

    async def submit(dataset, code=0):
        return await asyncio.to_thread(cluster.submit, "dp-mf", dataset, *public, code=code)

    async def main():
        before, rows = process_state(), {"i1": 5, SECRET: 1}
        terminal = Terminal(folder, {"films": rows})
        async with terminal:
            rows["i2"] = 3  # it has its own copy
            assert terminal.latest() is None
            await submit("films")
            first = await terminal.next_output()
            assert first.items == Model(cluster.out).recommend({"i1": 5})
            assert (first.protocol, first.dataset) == ("dp-mf", "films")
            assert [(each["spent"], each["left"]) for each in terminal.budget()] == [(1, 49)]

            terminal.set_rows("books", [{"item": SECRET, "rating": "good"}])
            assert {each["dataset"] for each in terminal.budget()} == {"books", "films"}
            assert SECRET not in await submit("books", code=3)
            with pytest.raises(InputError, match="rows of books, row 1: rating 'good'"):
                await terminal.next_output()
            terminal.set_rows("books", [("i3", 4), ("i4", 2)])
            await submit("books")
            second = await anext(terminal)
            assert not {"i3", "i4"} & set(second.items)
            waiter = asyncio.create_task(anext(terminal, "ended"))
            await asyncio.sleep(0)
        assert await waiter == "ended"
        assert process_state() == before
        with pytest.raises(RunFailed, match="not running"):
            await terminal.next_output()
        again = Terminal(folder)
        assert (again.latest(), again.latest("films")) == (second, first)

    in_plain_asyncio(main)
    for path in filter(os.path.isfile, cluster.folder.rglob("*")):
        assert SECRET.encode() not in path.read_bytes(), path


@pytest.mark.wide
@pytest.mark.parametrize("is_changed", [False, True])
def test_a_run_keeps_the_rows_that_it_began_with(cluster, pilot, is_changed):
    public, folder = pilot("ann", "bob"), cluster.root / "ann"
    run = ("dp-mf", "films", *public, "--perturb=gradient", "--epochs=150", "--epsilon=15")

    async def main():
        async with Terminal(cluster.root / "bob", {"films": {"i5": 3}}):
            async with Terminal(folder, {"films": {"i1": 5}}) as terminal:
                submitted = asyncio.create_task(asyncio.to_thread(cluster.submit, *run))
                await spends_more(terminal)
                terminal.set_rows("films", {"i2": 5})
                if not is_changed:  # no restart, and then one with the first rows
                    await spends_more(terminal)
                    terminal.set_rows("films", {"i1": 5})
            spent = terminal.budget()[0]["spent"]
            assert spent < 15
            async with terminal:
                result = await submitted
                if is_changed:
                    with pytest.raises(InputError, match="not those that run"):
                        await terminal.next_output()
                    assert terminal.budget()[0]["spent"] == spent
                else:
                    assert "i1" not in (await terminal.next_output()).items
            assert result["terminals"]["finished"] == 2 - is_changed

    in_plain_asyncio(main)


@pytest.mark.wide
def test_the_operator_cannot_tell_whether_rows_were_taken_for_the_users_own(cluster, pilot):
    items = pilot(*USERS)[:2]
    # Only ratings that repeat show that the second column holds no items.
    rows = {user: [("i1", 5), ("i2", 4 if user == "ann" else 5)] for user in USERS}

    async def main():
        async with AsyncExitStack() as stack:
            ann, bob, *_ = [
                await stack.enter_async_context(Terminal(cluster.root / user, {"films": own}))
                for user, own in rows.items()
            ]
            result = await asyncio.to_thread(cluster.submit, "dp-cooccurrence", "films", *items)
            assert result["terminals"]["finished"] == len(USERS)
            assert not {"i1", "i2"} & {*(await bob.next_output()).items}
            with pytest.raises(InputError, match="no row is of ann"):
                await ann.next_output()
            assert await ann.next_output() == ann.latest()
        assert os.listdir(cluster.root / "ann/output/latest") == ["outputs.json"]

    in_plain_asyncio(main)


@pytest.mark.wide
def test_torch_keeps_the_applications_threads(cluster, pilot):
    torch = pytest.importorskip("torch")
    public, threads = pilot(*USERS), torch.get_num_threads()

    async def main():
        async with AsyncExitStack() as stack:
            for at, user in enumerate(USERS):
                terminal = Terminal(cluster.root / user, {"films": {"i1": 5, f"i{at + 2}": 2}})
                await stack.enter_async_context(terminal)
            await asyncio.to_thread(cluster.submit, "fesog", "films", *public, "--epochs=1")
            assert len((await terminal.next_output()).items) == 10

    torch.set_num_threads(2)
    try:
        in_plain_asyncio(main)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


def test_the_manuals_application_beside_a_peer_whose_file_has_no_user_column(cluster, pilot):
    public, mine = pilot("ann", "bob"), cluster.folder / "mine.csv"
    mine.write_text("i3,4\ni4,1\n")
    cluster.start("bob", f"--data=ratings={mine}")
    command = [sys.executable, ROOT / "docs/examples/embedded.py", cluster.root / "ann"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as app:
        try:
            assert cluster.submit("dp-mf", "ratings", *public)["terminals"]["finished"] == 2
            printed, complaints = app.communicate(timeout=60)
        finally:
            app.kill()
    model = Model(cluster.out)
    expected = " ".join(model.recommend({"i1": 5, "i2": 2}))
    assert printed.decode() == f"recommended: {expected}\nleft of ratings 49.0\n"
    assert (app.returncode, complaints) == (0, b"")
    table = (cluster.root / "bob/output/latest/recommendations.csv").read_text()
    assert [line.split(",")[2] for line in table.split()[1:]] == model.recommend(mine)


def test_mistakes_are_told_at_once(tmp_path):
    with pytest.raises(InputError, match="cannot name a data set"):
        Terminal(tmp_path, {"../films": []})
    with pytest.raises(InputError, match="by the name of their data set"):
        Terminal(tmp_path, ["i1"])
    with pytest.raises(InputError, match="No such file"):
        in_plain_asyncio(Terminal(tmp_path).start)
