"""An application that takes part in one run: python embedded.py PEER_FOLDER"""

import asyncio
import sys

from veilmesh.peers import Terminal


async def main(folder: str) -> None:
    ratings = [{"item": "i1", "rating": 5}, {"item": "i2", "rating": 2}]
    async with Terminal(folder, {"ratings": ratings}) as terminal:
        async for output in terminal:
            print("recommended:", *output.items)
            for ledger in terminal.budget():
                print("left of", ledger["dataset"], ledger["left"])
            break  # a real application goes on, and calls terminal.set_rows as its rows change


asyncio.run(main(sys.argv[1]))
