"""Prints the figures of docs/benchmarks.md. Usage: python -m benchmarks [GROUP...]"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks import reading, training

GROUPS = {
    group.__name__: group
    for group in (
        training.paper,
        training.large,
        training.small,
        training.overhead,
        training.start,
        reading.inference,
        reading.photos,
        reading.many,
    )
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - GROUPS.keys():
        sys.exit(f"Usage: python -m benchmarks [{' | '.join(GROUPS)}]...")
    with tempfile.TemporaryDirectory() as scratch:
        # The peers get oneDNN too. Every run starts with an empty image cache.
        os.environ.update(TF_ENABLE_ONEDNN_OPTS="1", XDG_CACHE_HOME=scratch)
        print("| What | ccgan_tf | Against | Ratio |\n|---|---|---|---|")
        for name in sys.argv[1:] or GROUPS:
            for row in GROUPS[name](Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)
