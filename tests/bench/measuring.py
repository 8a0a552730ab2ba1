"""Reading what processes cost, taking turns, and printing ratios with their spread."""

import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

MIB = 1024**2


def cpu_seconds(pid):
    """Of all its threads, by the process's own clock, which is finer than the ticks in /proc."""
    return time.clock_gettime((~pid << 3) | 2)


def memory_mib(pid, field="VmRSS"):
    """VmRSS is what is resident now, and VmHWM the most that ever was."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(f"{field}:")), 0)


def warm_memory(size, folder=None):
    """Writes and drops a file, whose pages the next files get.

    A virtual machine may give free memory back to its host within seconds, and a write to such memory costs several
    times as much. Without this, a side that follows a deletion would have the advantage.
    """
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        zeros = bytes(MIB)
        for _ in range(size // MIB + 1):
            file.write(zeros)


def alternate(rounds, **sides):
    """Calls each side once a round, in an order that flips. Each returns a dict of figures.

    The result maps a side and then a figure's name to its values, round by round.
    """
    samples = {side: {} for side in sides}
    for number in range(rounds):
        for side in list(sides)[:: -1 if number % 2 else 1]:
            for name, value in sides[side]().items():
                samples[side].setdefault(name, []).append(value)
    return samples


def spread(values, unit=""):
    """The median, and the least and greatest."""

    def short(value):
        return f"{value:.0f}" if value >= 100 else f"{value:.3f}" if 0.9 < value < 1.1 else f"{value:.3g}"

    extremes = f" ({short(min(values))}-{short(max(values))})" if len(values) > 1 else ""
    return f"{short(statistics.median(values))}{unit}{extremes}"


def show(what, text):
    print(f"  {what:44} {text}", flush=True)


def compare(what, unit, ours, theirs, peer):
    """Ratios are taken round by round, so a slow spell of the machine weighs on both sides. Lower is better."""
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    show(what, f"{spread(ratios, 'x')}: {spread(ours, unit)}, against {spread(theirs, unit)} for {peer}")


def _family(pid):
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]
    return [pid, *(member for child in children for member in _family(child))]


def enforce_limits(minutes, gib):
    """Interrupts the main thread, which then stops what it started, once the run takes more time or memory."""
    deadline = time.monotonic() + 60 * minutes

    def used_gib():
        try:
            return sum(map(memory_mib, _family(os.getpid()))) / 1024
        except OSError:
            return 0  # a process ended meanwhile

    def watch():
        while time.monotonic() < deadline and used_gib() <= gib:
            time.sleep(2)
        print(f"stopping: the run is over --minutes {minutes:g} or --memory-gib {gib:g}", file=sys.stderr)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
