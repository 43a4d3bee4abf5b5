"""Where the manual is.

Set TEST_MANUAL to a checkout of an earlier release, to run its Python blocks, examples and
notebooks on this code: `TEST_MANUAL=../0.1.0 pytest tests/manual -k runs`.
"""

import os
from pathlib import Path

ROOT = Path(os.environ.get("TEST_MANUAL", Path(__file__).parents[2])).resolve()
