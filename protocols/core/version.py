"""Which release this is."""

from functools import cache


@cache
def version() -> str:
    from importlib import metadata

    try:
        return metadata.version("veilmesh")
    except metadata.PackageNotFoundError:  # a source tree on the path
        return "unknown"
