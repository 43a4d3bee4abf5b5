"""Has real cognee write a store in the given folder, as a user's own program would."""

import asyncio
import importlib.util
import os
import sys
from pathlib import Path

folder = Path(sys.argv[1])
litellm = Path(importlib.util.find_spec("litellm").origin).parent
os.environ.update(
    TELEMETRY_DISABLED="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    TIKTOKEN_CACHE_DIR=str(litellm / "litellm_core_utils" / "tokenizers"),
    GLINER_AUTO_INSTALL="false",
    COGNEE_LOG_FILE="false",
    COGNEE_SKIP_CONNECTION_TEST="true",
    GRAPH_DATABASE_SUBPROCESS_ENABLED="false",
    VECTOR_DB_SUBPROCESS_ENABLED="false",
    SYSTEM_ROOT_DIRECTORY=str(folder / ".cognee_system"),
    DATA_ROOT_DIRECTORY=str(folder / ".data_storage"),
    CACHE_ROOT_DIRECTORY=str(folder / ".cognee_cache"),
    COGNEE_LOGS_DIR=str(folder / "logs"),
)


async def write():
    import cognee

    handbook = folder / "handbook.txt"
    handbook.write_text("\n\n".join(f"Rule {n}. " + "Be kind. " * 60 for n in range(20)))
    # The first two are the call that cognee-integration-langgraph's add_tool makes.
    await cognee.add("Alice is allergic to 花生.", node_set=["alice"])
    await cognee.add("Bob's code word is tangerine.", node_set=["bob"])
    await cognee.add("Alice renewed the Acme contract.", node_set=["alice", "contracts"])
    await cognee.add("Meridian has a healthcare contract.", node_set=["contracts"])
    await cognee.add(["The office closes at six.", str(handbook)], dataset_name="company")
    handbook.unlink()


asyncio.run(write())
os._exit(0)  # Some of cognee's threads never end.
