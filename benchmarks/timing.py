"""How the benchmarks run a command and time it."""

import subprocess
import sys
import time

EMBLEAK = [sys.executable, "-m", "embleak"]
# Peak memory is read in a small parent, since a forked child starts with its parent's.
_PARENT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def command(*words):
    """Its seconds, and its peak memory in GB."""
    done = subprocess.run([sys.executable, "-c", _PARENT, *map(str, words)], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return tuple(map(float, done.stdout.split()))


def table(*header):
    print(f"\n| {' | '.join(header)} |\n" + "| --- " * len(header) + "|")
    return lambda *cells: print(f"| {' | '.join(map(str, cells))} |", flush=True)
