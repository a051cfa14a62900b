"""What Podman needs on a Debian machine with no image registry. Fetched once, then cached."""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "veilmesh", "cluster-test")
# Every mount and process made under this command is its own, and ends with it or with the test.
PRIVATELY = (
    *("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--propagation=private"),
    *("--pid", "--kill-child", "--mount-proc"),
)

# The root is built on a tmpfs, so nothing that debootstrap mounts in it is ever deleted through.
_BOOTSTRAP = """
mount -t tmpfs -o mode=755 root "$1/root"
DEBOOTSTRAP_DIR="$2/usr/share/debootstrap" "$2/usr/sbin/debootstrap" --variant=minbase \
    --include=python3,python3-pip bookworm "$1/root"
tar -C "$1/root" --one-file-system -cf "$1/root.tar" --exclude='./dev/*' --exclude=./proc \
    --exclude='./var/cache/apt/*' --exclude='./var/lib/apt/lists/*' \
    --exclude='./usr/share/doc/*' --exclude='./usr/share/locale/*' .
"""
_INSTALLED = "./var/lib/dpkg/status"
_DOWNLOAD = (
    sys.executable,
    "-m",
    "pip",
    "download",
    "--python-version=3.11",
    "--only-binary=:all:",
)


def _run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def _apt(path, *options):
    options = (f"Dir::State::lists={path}/lists", "APT::Sandbox::User=root", *options)
    return ("apt-get", *(word for option in options for word in ("-o", option)))


def _cached(name, make):
    path, finished = CACHE / name, CACHE / f"{name}.finished"
    if not finished.exists():
        if path.exists():
            shutil.rmtree(path)
        CACHE.mkdir(parents=True, exist_ok=True)
        make(path)
        finished.touch()
    return path


def programs():
    """A prefix with Podman, Compose, and crun, the runtime that can do without cgroups."""
    packages = ("podman=5", "crun", "docker-compose")
    return _cached(
        "programs",
        lambda path: _run("micromamba", "create", "-y", "-p", path, "-c", "conda-forge", *packages),
    )


def debian_programs():
    """A root with Debian packages unpacked in it, so that the machine's own stays as it is."""

    def unpack(path):
        (path / "lists" / "partial").mkdir(parents=True)
        apt = _apt(path)
        _run(*apt, "update")
        _run(*apt, "download", "aardvark-dns", "catatonit", "debootstrap", cwd=path)
        for package in path.glob("*.deb"):
            _run("dpkg", "--extract", package, path)

    return _cached("debian", unpack)


def base_archive():
    """A minimal Debian with Python and pip, which stands in for the official image."""

    def bootstrap(path):
        (path / "root").mkdir(parents=True)
        _run(*PRIVATELY, "sh", "-ec", _BOOTSTRAP, "bootstrap", path, debian_programs())

    return _cached("base", bootstrap) / "root.tar"


def torch_wheels():
    """What an image with torch installs besides: the build that pip gives this machine."""
    pins = ROOT / "constraints.txt"

    def download(path):
        _run(*_DOWNLOAD, "--dest", path, "--constraint", pins, "torch")

    return _cached(f"torch-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}", download)


def wheels():
    """All that the image's build installs, since it will have no network."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    compiler = ("gcc", "libc6-dev", "libpython3-dev")

    def download(path):
        _run(*_DOWNLOAD, "--dest", path, *needed)
        # Told what the base image has, apt fetches only what that lacks.
        _run("tar", "-C", path, "-xf", base_archive(), "--strip-components=4", _INSTALLED)
        folders = {"State::status": path / "status", "Cache::archives": path}
        apt = _apt(debian_programs(), *(f"Dir::{name}={it}" for name, it in folders.items()))
        _run(*apt, "install", "--download-only", "--yes", "--no-install-recommends", *compiler)
        (path / "partial").rmdir()

    digest = hashlib.sha256(" ".join([*needed, *compiler]).encode()).hexdigest()
    return _cached(f"wheels-{digest[:12]}", download)
