"""The examples on the manual's pages, as steps that a reader would take in order."""

import re
import shlex
from dataclasses import dataclass

from tests.support import ROOT

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]}

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"# ([\w/-]+\.(?:py|toml))\b")
_COMMAND = re.compile(r"veilmesh |python ")


@dataclass(frozen=True)
class Examples:
    files: dict[str, str]  # blocks whose first line names a file
    commands: list[str]  # a Python block is one command


def examples(page):
    files, commands = {}, []
    for language, text in _BLOCK.findall(PAGES[page].read_text()):
        if named := _FILE_NAME.match(text):
            files[named[1]] = text
        elif language == "python":
            commands.append(f"python -c {shlex.quote(text)}")
        elif language == "sh" or (not language and _COMMAND.match(text)):
            lines = re.sub(r"\\\n\s*", "", text).splitlines()
            commands += filter(None, (re.sub(r"(^|\s+)# .*", "", line) for line in lines))
    return Examples(files, commands)
