"""A process's record of where each request's time went. Only benchmarks turn it on."""

import contextvars
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from veilmesh.protocols.runtime.probes.last_mile import Call

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.machine import Machine

T = TypeVar("T")

TRACE_FILE = "trace.msgpack"

# The request whose handler is running.
serving: contextvars.ContextVar[Call | None] = contextvars.ContextVar("serving", default=None)


class Span(msgspec.Struct, frozen=True, array_like=True, gc=False):
    what: Literal["request", "handler", "answer", "compute", "wire"]
    party: int
    call: Call | None
    start: float
    end: float
    size: int = 0
    kind: str = ""
    parent: Call | None = None


class Tracer:
    def __init__(self, machine: "Machine") -> None:
        self.spans: list[Span] = []
        self._machine = machine

    def computed(self, party: int, call: Call | None, seconds: float, end: float) -> None:
        self.spans.append(Span("compute", party, call, end - seconds, end))

    def handle(self, call: Call, handler: Callable[[], T]) -> tuple[T, contextvars.Context]:
        """Run a handler's first part, in the context that the rest of it must have."""
        context = contextvars.Context()
        context.run(serving.set, call)
        before = time.thread_time()
        try:
            return context.run(handler), context
        finally:
            if not self._machine.modelled:
                used = time.thread_time() - before
                self.computed(call.recipient, call, used, self._machine.now())

    def offload(self, party: int, work: Callable[[], T], cost: float) -> Awaitable[T]:
        call, machine = serving.get(), self._machine

        def timed() -> T:
            before = time.thread_time()
            try:
                return work()
            finally:
                used = cost if machine.modelled else time.thread_time() - before
                self.computed(party, call, used, machine.now())

        return machine.offload(timed, cost)
