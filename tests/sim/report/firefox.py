"""Printing a page in the Firefox on PATH, through its own remote protocol, Marionette."""

import base64
import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

_PREFERENCES = {
    "marionette.port": 0,  # any free one, which it writes to a file in the profile
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "layout.css.details-content.enabled": False,  # as before Firefox 143
}
_PATIENCE_S = 120


def find_firefox() -> str | None:
    return shutil.which("firefox-esr") or shutil.which("firefox")


def print_to_pdf(page: Path, profile: Path) -> bytes:
    profile.mkdir()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [find_firefox(), "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as firefox:
        try:
            address = ("127.0.0.1", _port(profile / "MarionetteActivePort", firefox))
            with (
                socket.create_connection(address, _PATIENCE_S) as link,
                link.makefile("rb") as heard,
            ):
                _read(heard)  # its greeting
                steps = [("NewSession", {}), ("Navigate", {"url": page.as_uri()}), ("Print", {})]
                for number, (name, arguments) in enumerate(steps):
                    body = json.dumps([0, number, f"WebDriver:{name}", arguments]).encode()
                    link.sendall(b"%d:%s" % (len(body), body))
                    _, _, error, answer = _read(heard)
                    assert error is None, error
            return base64.b64decode(answer["value"])
        finally:
            firefox.terminate()


def _port(path: Path, firefox: subprocess.Popen) -> int:
    deadline = time.monotonic() + _PATIENCE_S
    while not (path.exists() and path.read_text()):
        assert firefox.poll() is None, "Firefox ended before it listened"
        assert time.monotonic() < deadline, "Firefox did not start"
        time.sleep(0.1)
    return int(path.read_text())


def _read(heard):
    length = b"".join(iter(lambda: heard.read(1).strip(b":"), b""))
    return json.loads(heard.read(int(length)))
