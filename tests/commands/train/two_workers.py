"""Inside a private network: starts two workers, kills one, and starts both again.

usage: two_workers.py RUN_DIR FLAG...     Prints how the survivor and the restarted pair ended.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

CLUSTER = {"worker": ["127.0.0.1:20000", "127.0.0.1:20001"]}
started = []


def start(index):
    config = json.dumps({"cluster": CLUSTER, "task": {"type": "worker", "index": index}})
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    command = [sys.executable, Path(__file__).parents[3] / "train.py", *sys.argv[2:]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    started.append(subprocess.Popen(command, env=environment | {"TF_CONFIG": config}, **pipes))
    return started[-1]


def ending(process):
    stdout, stderr = process.communicate(timeout=180)
    return {"code": process.returncode, "stdout": stdout, "stderr": stderr}


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
try:
    chief, worker = start(0), start(1)
    limit = time.monotonic() + 180
    while not list(Path(sys.argv[1]).glob("checkpoints/train-*")):
        if chief.poll() is not None or time.monotonic() > limit:
            chief.kill()
            sys.exit(f"No checkpoint appeared: {ending(chief)}")
        time.sleep(0.02)
    worker.kill()
    survivor = ending(chief)
    print(json.dumps([survivor, *map(ending, [start(0), start(1)])]))
finally:
    for process in started:
        process.kill()
