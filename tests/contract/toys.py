"""Small protocols that exercise one part of the Party each. `Script.play` picks the scene."""

import asyncio
import hashlib
import time

from tests.harness import play, table_of, variant
from veilmesh.protocols.core.description import Budget, Privacy, Protocol, Settings
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER, Step, on
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.core.schemas import EDGES
from veilmesh.sim.engines.virtual_loop import VirtualLoop


class Script(Settings, frozen=True, kw_only=True):
    scene: str
    rounds: int = 1
    size: int = 0
    pause: float = 0.0


class Echo(Message, frozen=True):
    data: bytes


class Draw(Message, frozen=True):
    spend: float


class Rows(Message, frozen=True):
    pairs: list[tuple[str, str]]


class Work(Message, frozen=True):
    seconds: float


class Stall(Message, frozen=True):
    seconds: float
    who: int


class Relay(Message, frozen=True):
    path: list[int]


class Block(Message, frozen=True):
    seconds: float
    who: int


class Fill(Message, frozen=True):
    manner: str


class Peek(Message, frozen=True):
    pass


class Mail(Message, frozen=True):
    pass


class Text(Message, frozen=True):
    text: str


async def terminal(party, script, catalogue, rows):
    everyone = len(party.run.users)
    handled = []

    def draw(request):
        def fresh():
            party.charge(request.message.spend)
            party.count("draws", 1)
            return Echo(party.random("noise", request.step.round).token(16))

        return party.once(f"draw/{request.step.round}", Echo, fresh)

    async def work(request):
        handled.append(request.step)
        seconds = request.message.seconds
        real = not isinstance(asyncio.get_running_loop(), VirtualLoop)
        await party.offload(lambda: _spin(seconds * real), seconds)
        return Text(str(len(handled)))

    async def stall(request):
        if request.message.who == party.me:
            await asyncio.sleep(request.message.seconds)
        return Text(f"round {request.step.round}")

    def block(request):
        if request.message.who == party.me:
            time.sleep(request.message.seconds)
        return Echo(bytes(script.size))

    async def fill(request):
        if request.message.manner == "sleep":
            await asyncio.sleep(0.01)
        if request.message.manner == "offload":
            return await party.offload(lambda: Echo(bytes(script.size)), 0.0)
        return Echo(bytes(script.size))

    async def relay(request):
        path = Relay([*request.message.path, party.me])
        if len(path.path) < everyone:
            return await party.request(party.me + 1, request.step, path, Relay)
        return await party.request(KEYSERVER, request.step, path, Relay)

    async def mail(request):
        """Round 2's message is sent first, and round 3's never."""
        after, before = (party.me + 1) % everyone, (party.me - 1) % everyone
        for round in (2, 1):
            await party.send(after, Step(round, "mail"), Text(f"{party.me}/{round}"))
        await party.send(after, Step(1, "mail"), Text("a second thought"))
        got = [(await party.receive(before, Step(r, "mail"), Text)).text for r in (1, 2)]
        try:
            await party.receive(before, Step(3, "mail"), Text)
        except RunFailed as error:
            got.append(str(error))
        return Text("|".join(got))

    await party.serve(
        on(Echo, "collector", lambda request: request.message),
        on(Draw, "collector", draw),
        on(Peek, "collector", lambda _: Echo(party.random("unstored").token(16))),
        on(Rows, "collector", lambda _: Rows([*zip(rows["source"], rows["target"], strict=True)])),
        on(Work, "collector", work),
        on(Block, "collector", block),
        on(Fill, "collector", fill),
        on(Stall, "collector", stall),
        on(Mail, "collector", mail),
        on(Relay, "collector", relay),
        on(Relay, "terminal", relay),
    )
    return party.restore(f"draw/{script.rounds}", Echo)


def _spin(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


async def keyserver(party, script, catalogue):
    await party.serve(on(Relay, "terminal", lambda r: Relay([*r.message.path, r.sender, party.me])))


async def collector(party, script, catalogue):
    return await globals()[f"scene_{script.scene}"](party, script)


async def scene_echo(party, script):
    data = party.random("payload").token(script.size)
    echoes = await party.broadcast(Step(1, "echo"), Echo(data), Echo)
    return [echo.data == data for echo in echoes.answers.values()]


async def scene_idle(party, script):
    party.progress("idling")
    await asyncio.sleep(script.pause)


async def scene_rows(party, script):
    rows = await party.broadcast(Step(1, "rows"), Rows([]), Rows)
    return {party.run.users[t]: answer.pairs for t, answer in rows.answers.items()}


async def scene_draw(party, script):
    """Each round's question depends on the last round's answers, as a real protocol's does."""
    transcript = hashlib.sha256(party.random("salt").token(8))
    draws = []
    for round in range(1, script.rounds + 1):
        party.progress(f"round {round}")
        await party.offload(lambda: None, 0.01)
        await asyncio.sleep(script.pause)
        spend = round / script.rounds * (1 - transcript.digest()[0] / 1e12)
        answers = (await party.broadcast(Step(round, "draw"), Draw(spend), Echo)).answers
        draws.append([(terminal, echo.data) for terminal, echo in answers.items()])
        transcript.update(repr(draws).encode())
    return draws, transcript.digest()


async def scene_samples(party, script):
    for round, sample in enumerate(([4, 5, 6], [0, 1, 2, 3]), 1):
        await party.broadcast(Step(round, "draw"), Draw(1.0), Echo, to=sample)


async def scene_reask(party, script):
    first = await party.broadcast(Step(1, "draw"), Draw(0.5), Echo)
    stream = await party.broadcast(Step(1, "peek"), Peek(), Echo)
    party.progress("asked once")
    await asyncio.sleep(script.pause)
    again = await party.broadcast(Step(1, "again"), Draw(0.5), Echo)
    greedy = await party.broadcast(Step(2, "draw"), Draw(1.5), Echo, to=[0], partial=True)
    stream_again = await party.broadcast(Step(2, "peek"), Peek(), Echo)
    return (first, stream) == (again, stream_again), greedy.missing


async def scene_work(party, script):
    step = Step(1, "work")
    copies = [party.request(0, step, Work(script.pause), Text, allow=script.pause) for _ in "ab"]
    return [answer.text for answer in await asyncio.gather(*copies)]


async def scene_toil(party, script):
    await party.broadcast(Step(1, "work"), Work(script.pause), Text)


async def scene_stall(party, script):
    """Terminal 0's late answer to round 1 arrives while round 2 is waiting for it."""
    first = await party.broadcast(Step(1, "ask"), Stall(1.25 * script.pause, 0), Text)
    second = await party.broadcast(Step(2, "ask"), Stall(0.5 * script.pause, 0), Text)
    return first.missing, [answer.text for answer in second.answers.values()]


async def scene_block(party, script):
    """Terminal 1 holds its host's loop: with a large answer unsent, and as a peer first calls."""
    step = Step(1, "block")
    unsent = asyncio.ensure_future(party.request(1, step, Block(0, -1), Echo))
    blocked = asyncio.ensure_future(party.request(1, step, Block(script.pause, 1), Echo))
    party.progress("blocking")
    await asyncio.sleep(script.pause / 10)
    path = (await party.request(0, step, Relay([]), Relay)).path
    sizes = [len((await echo).data) for echo in (unsent, blocked)]
    time.sleep(script.pause)  # noqa: ASYNC251
    return path, sizes


async def scene_fill(party, script):
    for manner in ("at once", "sleep", "offload"):
        everyone = [(range(len(party.run.users)), Fill(manner))]
        await party.fold(Step(1, manner), everyone, Echo, 0, lambda *_: None)


async def scene_relay(party, script):
    await asyncio.sleep(script.pause)
    return (await party.request(0, Step(1, "relay"), Relay([]), Relay)).path


async def scene_mail(party, script):
    texts = await party.broadcast(Step(1, "go"), Mail(), Text, allow=60)
    return [answer.text for answer in texts.answers.values()]


async def scene_misfit(party, script):
    def reject_two(terminal, answer):
        if terminal == 2:
            raise Invalid("it is two")

    unknown = await party.broadcast(Step(1, "a"), Done(), Done, to=[0], partial=True)
    mistyped = await party.broadcast(Step(1, "b"), Echo(b""), Text, to=[1], partial=True)
    checked = await party.broadcast(Step(1, "c"), Echo(b""), Echo, check=reject_two)
    try:
        await party.request(KEYSERVER, Step(1, "d"), Relay([COLLECTOR]), Relay)
    except RunFailed as error:
        return unknown.missing, mistyped.missing, checked.missing, str(error)


TOY = variant(
    Protocol(
        name="toy",
        summary="Scenes for the contract tests.",
        task="none",
        settings=Script,
        schema=EDGES,
        owners=lambda script: ("source",),
        privacy=lambda script: Privacy(
            guarantee="none", unit="nothing", leaks=(), budget=Budget(unit="draw", allowance=1.0)
        ),
        terminal=f"{__name__}:terminal",
        collector=f"{__name__}:collector",
        keyserver=f"{__name__}:keyserver",
    ),
    "toy",
    f"{__name__}:TOY",
)


def scene(name, engine, *, users=5, rounds=1, size=0, pause=0.0, **job):
    names = [f"u{n}" for n in range(users)]
    table = table_of(source=names, target=[f"secret of {name}" for name in names])
    script = Script(scene=name, rounds=rounds, size=size, pause=pause)
    return play(TOY, script, table, names, engine=engine, delivered=Echo, **job)
