"""Compiled templates, kept as Python keeps modules: compiling takes a tenth of a small run."""

import marshal
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from veilmesh.protocols.runtime.folder import write_atomically


class CompiledTemplates(jinja2.BytecodeCache):
    """They lie beside the bytecode of the module that configures them, and are trusted as it is."""

    def __init__(self, module: Path) -> None:
        self._folder = module.with_name("__pycache__")
        self._settings = MAGIC_NUMBER.hex() + jinja2.__version__ + module.read_text("utf-8")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._settings + source)  # escaping is compiled in

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, ValueError):
            checksum, _, code = (self._folder / bucket.key).read_bytes().partition(b"\n")
            if checksum == bucket.checksum.encode():
                bucket.code = marshal.loads(code)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            kept = f"{bucket.checksum}\n".encode() + marshal.dumps(bucket.code)
            with suppress(OSError):
                write_atomically(self._folder / bucket.key, kept, 0o644)
