"""Run by `test_kernel_builds.py` in a fresh interpreter, as `kernel_probes.py PROBE LIBRARY`.

The kernel does the same work whatever its numbers are, so any bytes of the right length serve.
"""

import ctypes
import operator
import signal
import sys
import threading
from importlib import util

_INTERPRETER_BYTES = 24 << 10  # of stack, above the kernel's frames
_DEPTH = 1 << 19


def operations(kernel, secret, bits):
    size, exponent, order = bits // 4, 128, 32
    windows = secret(2 * (order // kernel.ENCRYPT_WIDTH + 1) * size)
    ring = kernel.ring(bits, b"\1" * size, b"\1" * size)
    table = kernel.table(ring, b"\1" * size * 32, b"\1" * size * 32, 4)

    def key():
        return kernel.key(bits // 2, order, exponent, size, secret(16 * size), windows, windows)

    return [
        lambda: kernel.decrypt(key(), b"\1" * size * 5),
        lambda: kernel.encrypt(key(), secret(5 * 16), exponent, secret(5 * size // 2)),
        lambda: kernel.fixed_powers(table, secret(5 * 16), exponent, secret(5 * size // 2)),
        lambda: kernel.dots(ring, secret(2 * size), bytes(2), secret(2), 1, 8, 2),
        lambda: kernel.horner(ring, secret(2 * size), 2),
    ]


def unwritten(count):
    """Valgrind reports any branch or address that depends on memory which nobody wrote."""
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    return ctypes.string_at(malloc(count), count)


def private(kernel):
    for operation in operations(kernel, unwritten, 1024)[:2]:
        operation()


def public(kernel):
    operations(kernel, unwritten, 256)[2]()


def stack(kernel):
    """Prints the most bytes of the stack that differ after an operation on two secrets."""
    left = []

    def work():
        top = threading.get_ident() - _INTERPRETER_BYTES  # glibc keeps a thread above its stack
        for secret in (b"\1", b"\x5a", b"\xc3"):  # the first leaves the wiper's return addresses
            left.append([])
            for operation in operations(kernel, secret.__mul__, 4096):
                operation()
                left[-1].append(ctypes.string_at(top - _DEPTH, _DEPTH))

    threading.stack_size(2 * _DEPTH)
    (thread := threading.Thread(target=work)).start()
    thread.join()
    print_differences(*left[1:])


def registers(kernel):
    """Likewise for the registers, which a signal saves on the stack that it is given."""
    saved = ctypes.create_string_buffer(1 << 16)
    given = (ctypes.c_size_t * 3)(ctypes.addressof(saved), 0, len(saved))
    assert ctypes.CDLL(None).sigaltstack(given, None) == 0
    signal.signal(signal.SIGUSR1, lambda *_: None)
    left = []
    for secret in (b"\x5a", b"\xc3"):
        left.append([])
        for operation in operations(kernel, secret.__mul__, 2048):
            operation()
            signal.raise_signal(signal.SIGUSR1)
            left[-1].append(saved.raw)
    assert any(saved.raw)
    print_differences(*left)


def print_differences(one, other):
    pairs = list(zip(one, other, strict=True))
    print(len(pairs), max(sum(map(operator.ne, *pair)) for pair in pairs))


if __name__ == "__main__":
    probe, library = sys.argv[1:]
    name = library.rpartition("/")[2].partition(".")[0]
    globals()[probe](util.module_from_spec(util.spec_from_file_location(name, library)))
