"""What equal results cannot show: memory errors, timing, and what is left behind."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import ROOT
from veilmesh.protocols.primitives.crypto import kernel

HERE, SOURCE = Path(__file__).parent, Path(kernel.__file__).parent
SANITIZERS = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
STAND_IN = ("-I", HERE / "stand_in")
SLOW = "threads or overflows or standard-3072 or standard-4096"
SLOW_IF_EMULATED = f"{SLOW} or any_batch or any_lane or 204 or 206 or 3072 or key and 4096 or sums"
WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-Wno-psabi")


def need(condition, what):
    if not condition:
        (pytest.fail if os.environ.get("VEILMESH_NEEDS_KERNEL") else pytest.skip)(f"needs {what}")


def installed(name):
    need(kernel.built(name) and platform.libc_ver()[0] == "glibc", "the kernel, on Linux")
    if name not in kernel.available():
        pytest.skip(f"this processor lacks {name}")
    return kernel.built(name).__file__


def run(*command, **environment):
    done = subprocess.run(
        list(map(str, command)), env=os.environ | environment, cwd=ROOT, capture_output=True,
        text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def build(source, library, *flags):
    need(shutil.which("gcc"), "gcc")
    headers = ("-I", SOURCE, "-isystem", sysconfig.get_path("include"))
    run("gcc", "-shared", "-fPIC", *WARNINGS, *headers, *flags, source, "-o", library)
    return library


def compare_with_gmpy2(library, selection, **environment):
    code = f"""
import sys, pytest, {kernel.__name__} as kernel
kernel.__path__.insert(0, {str(library.parent)!r})
assert kernel.built({library.stem[1:]!r}).__file__ == {str(library)!r}
sys.exit(pytest.main(sys.argv[1:]))
"""
    options = ("-q", "-s", "-p", "no:cacheprovider", "-k", selection)
    said = run(sys.executable, "-c", code, HERE / "test_kernel.py", *options, **environment)
    assert " passed" in said
    assert "skipped" not in said


def probe(name, library, *tool):
    script = HERE / "kernel_probes.py"
    return run(*tool, sys.executable, "-I", "-S", script, name, library, PYTHONMALLOC="malloc")


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """It does not wipe its stack, so that it can show that the probe would notice."""
    installed("avx2")
    library = tmp_path_factory.mktemp("emulated") / "_ifma.so"
    return build(SOURCE / "ifma.c", library, *STAND_IN, "-O2", "-DSTACK_BYTES=64")


@pytest.mark.wide
@pytest.mark.parametrize("name", ["ifma", "avx2"])
def test_the_sanitizers_find_nothing(name, tmp_path):
    installed("avx2")
    is_real = name in kernel.available()
    flags = SANITIZERS if is_real else (*SANITIZERS, *STAND_IN)
    compare_with_gmpy2(
        build(SOURCE / f"{name}.c", tmp_path / f"_{name}.so", *flags),
        f"{name} and not ({SLOW if is_real else SLOW_IF_EMULATED})",
        LD_PRELOAD=run("gcc", "-print-file-name=libasan.so").strip(),
        ASAN_OPTIONS="detect_leaks=0",
        PYTHONMALLOC="malloc",
    )


@pytest.mark.wide
def test_the_ifma_source_gives_the_same_bytes_with_its_instructions_in_plain_c(emulated):
    compare_with_gmpy2(emulated, "ifma and not (threads or standard-3072 or standard-4096)")


def depends_on_secrets(name, library, folder):
    """The kernel's functions in which a branch or an address does."""
    need(shutil.which("valgrind"), "valgrind")
    probe(name, library, "valgrind", "--xml=yes", f"--xml-file={folder / 'found.xml'}")
    return {
        next(frame.findtext("fn") for frame in frames if frame.findtext("obj") == own)
        for error in ElementTree.parse(folder / "found.xml").iter("error")
        if error.findtext("kind").startswith("Uninit")
        and (frames := error.find("stack"))[0].findtext("obj") is not None
        and (own := os.path.realpath(library)) in [it.findtext("obj") for it in frames[:2]]
    }


@pytest.mark.wide
def test_only_a_refusal_depends_on_the_private_key(emulated, tmp_path):
    """Valgrind has no AVX-512, so it sees the IFMA build's code on emulated instructions."""
    for library in (installed("avx2"), emulated):
        assert depends_on_secrets("private", library, tmp_path) == {"py_decrypt"}
    assert depends_on_secrets("public", installed("avx2"), tmp_path)  # its table reads do


@pytest.mark.parametrize("name", ["ifma", "avx2"])
def test_nothing_is_left_on_the_stack(name):
    assert probe("stack", installed(name)) == "5 0\n"


@pytest.mark.parametrize("name", ["ifma", "avx2"])
def test_nothing_is_left_in_the_vector_registers(name):
    """A few bytes differ, in the interpreter's pointers. Unwiped, over 200 do."""
    assert int(probe("registers", installed(name)).split()[1]) < 100


@pytest.mark.wide
def test_without_wiping_much_would_be(emulated):
    assert int(probe("stack", emulated).split()[1]) > 10_000
