"""python -m stand_in CLUSTER_FOLDER GATEWAY NUMBER ADDRESS GPU_TYPE runs one node."""

import asyncio
import logging
import os
import sys

from .node import Node


async def main() -> None:
    await Node(*sys.argv[1:]).run()


os.umask(0o022)
logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
asyncio.run(main())
