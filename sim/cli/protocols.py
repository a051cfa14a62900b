"""`veilmesh protocols`."""

import textwrap

from veilmesh.protocols.core import registry
from veilmesh.sim.cli.console import complain, printable
from veilmesh.sim.results.summary import OURS


def protocols() -> None:
    """List each protocol: its task, its guarantee, and what it leaks with the defaults."""
    for protocol in registry.usable(complain):
        privacy = protocol.privacy(protocol.settings())
        print(printable(f"{protocol.name}: {protocol.summary}"))
        author = registry.author(protocol.name)
        claim = f", as its author, {author}, claims" * (author != OURS)
        lines = [
            ("task", str(protocol.task)),
            ("guarantee", f"{privacy.guarantee}, for {privacy.unit}{claim}"),
            *(("leaks", leak) for leak in privacy.leaks),
        ]
        for label, text in lines:
            first, rest = f"  {label:11}", " " * 13
            print(textwrap.fill(printable(text), 88, initial_indent=first, subsequent_indent=rest))
        print()
