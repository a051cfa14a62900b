"""Starts `python -m veilmesh...` by forking an interpreter that has already imported the code.

Importing is most of what a small command costs. After `install`, `subprocess` asks a template
process to fork twice, and the caller adopts the orphan. So the command is still a real child, with
its own streams, folder, environment, signals and exit code. The template has never seen data.

A command starts afresh if it differs in something that a fork cannot change, such as
`PYTHONHASHSEED`, and on any system but Linux. Mark a test `cold` if start-up or memory is its
point.
"""

import atexit
import ctypes
import gc
import importlib
import inspect
import json
import os
import pkgutil
import resource
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from importlib.abc import MetaPathFinder

_PR_SET_CHILD_SUBREAPER = 36
_READ_AT_START = ("PYTHON", "VEILMESH_", "LANG", "LC_", "TMPDIR", "OMP_", "OPENBLAS_", "MKL_")
_PACKAGES = ("collector", "keyserver", "peers", "protocols", "sim")
_LIBRARIES = ("pandas", "rich.progress", "rich.table", "sklearn.cluster", "sklearn.metrics")
_TOO_HEAVY = ("distributed", "torch")
_LARGEST_REQUEST = 1 << 17

_start_afresh = subprocess.Popen._execute_child
_lock = threading.Lock()
_template = None
_environment = None  # that which the template was, or will be, started with
enabled = True


def install():
    global _environment
    if sys.platform == "linux":
        _environment = dict(os.environ)
        subprocess.Popen._execute_child = _start


def _start_up_settings(env):
    return {k: v for k, v in env.items() if k.startswith(_READ_AT_START) and k != "PYTHONPATH"}


def _request(args, cwd, env, start_new_session, preexec_fn, pass_fds, shell, **_):
    """What to ask of the template, or None if a fork would not be the same."""
    env = dict(os.environ if env is None else env)
    if not enabled or shell or preexec_fn or pass_fds or not isinstance(args, list | tuple):
        return None
    program, *words = map(os.fsdecode, args)
    safe_path = words[:1] == ["-P"]
    words = words[safe_path:]
    if program != sys.executable or words[:1] != ["-m"] or not words[1].startswith("veilmesh."):
        return None
    if _start_up_settings(env) != _start_up_settings(_environment):
        return None
    folder = os.path.abspath(cwd or ".")
    return {
        "argv": words[1:],
        "folder": folder,
        "env": {name: os.fspath(value) for name, value in env.items()},
        "path": [] if safe_path else [folder],
        "new_session": start_new_session,
        "open_files": resource.getrlimit(resource.RLIMIT_NOFILE),
    }


def _start(process, *arguments):
    given = inspect.signature(_start_afresh).bind(process, *arguments).arguments
    if (request := _request(**given)) is None:
        return _start_afresh(process, *arguments)
    ends = [given[name] for name in ("p2cread", "c2pwrite", "errwrite")]
    streams = [number if end == -1 else end for number, end in enumerate(ends)]
    prctl = ctypes.CDLL(None).prctl
    with _lock:
        template = _reach_template()
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        try:
            socket.send_fds(template, [json.dumps(request).encode()], streams)
            process.pid = int(template.recv(32))
        finally:
            prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    process._child_created = True
    pipes = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
    return process._close_pipe_fds(*(given[name] for name in pipes))


def _reach_template():
    """The socket to it. It is started on first use, and ends when that socket closes."""
    global _template
    if _template is None:
        _template, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            streams = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
            streams += [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_WRONLY, 0) for n in (1, 2)]
            command = [sys.executable, "-P", __file__]
            os.posix_spawn(sys.executable, command, _environment, file_actions=streams)
        assert _template.recv(32), f"the template died; run {__file__} to see why"
    return _template


class _LeaveOut(MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name in _TOO_HEAVY:
            raise ImportError(name)


def _import_everything():
    for name in _LIBRARIES:
        importlib.import_module(name)
    sys.meta_path.insert(0, _LeaveOut())
    for package in (importlib.import_module(f"veilmesh.{name}") for name in _PACKAGES):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.", lambda _: 0):
            if not found.name.endswith("__main__"):
                with suppress(Exception):  # a command that needs it meets the error itself
                    importlib.import_module(found.name)
    del sys.meta_path[0]
    gc.freeze()


def _serve(callers):
    while True:
        message, streams, *_ = socket.recv_fds(callers, _LARGEST_REQUEST, 3)
        if not message:
            os._exit(0)
        told, tell = os.pipe()
        if not (between := os.fork()):
            if os.fork():
                os._exit(0)
            callers.close()
            os.close(told)
            _become(json.loads(message), streams, tell)
        for descriptor in (*streams, tell):
            os.close(descriptor)
        os.waitpid(between, 0)  # from here on, the command is the caller's child
        callers.send(os.read(told, 32))
        os.close(told)


def _fork_template(unwanted):
    """Only an ancestor can adopt a process, so a command that starts others needs its own."""
    global _template
    _template, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    if not os.fork():
        _template.close()
        _template = None
        for descriptor in unwanted:
            os.close(descriptor)
        _serve(theirs)
    theirs.close()
    install()


def _become(request, streams, tell):
    module, *arguments = request["argv"]
    if request["new_session"]:
        os.setsid()
    os.write(tell, b"%d" % os.getpid())
    os.close(tell)
    if module.endswith("worker") or {*arguments[:1]} & {"run", "compare", "attack", "bench"}:
        _fork_template(streams)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["env"])
    resource.setrlimit(resource.RLIMIT_NOFILE, request["open_files"])
    named = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:0] = [*request["path"], *map(os.path.abspath, named)]
    importlib.invalidate_caches()
    tempfile.tempdir = None
    sys.argv = request["argv"]
    os._exit(_run(module))


def _run(module):
    """The exit code. Taking the interpreter apart would cost more than most commands."""
    if not hasattr(sys.modules.get(module), "__path__"):
        sys.modules.pop(module, None)
    code = 0
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
    return code


if __name__ == "__main__":
    _import_everything()
    _callers = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    _callers.send(b"ready")
    _serve(_callers)
