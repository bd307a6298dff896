"""python measure_process.py RESULT COMMAND...: write the command's seconds and peak MB to RESULT.

A child's peak memory starts at its parent's size, so this script imports as little as possible.
"""

import os
import sys
import time

result_path, *command = sys.argv[1:]
start_time = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - start_time
with open(result_path, "w") as stream:  # noqa: PTH123 (importing pathlib uses memory)
    print(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), file=stream)
sys.exit(bool(status))
