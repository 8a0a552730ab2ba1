"""The memory and descriptors of processes that last."""

import contextlib
import os
import re
from pathlib import Path


def first_process(pod, program):
    """That of one of a pod's containers. Those of stand-in nodes are this machine's."""
    pods_folder = f"/{pod['metadata']['uid']}/"
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_first = re.search(r"^NSpid:.*\t1$", (folder / "status").read_text(), re.MULTILINE)
            is_program = is_first and (folder / "comm").read_text().strip() == program
            if is_program and pods_folder in (folder / "mountinfo").read_text():
                return int(folder.name)
    raise AssertionError(f"pod {pod['metadata']['name']} runs no {program}")


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


class Footprint:
    """Samples of one process. Work raises them for a while, but only a leak raises the least of them."""

    def __init__(self, name, pid):
        self.name, self.pid, self.samples = name, pid, []

    def sample(self):
        # Pages of files come and go with the machine's other work.
        kib = re.search(r"^RssAnon:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text(), re.MULTILINE)
        self.samples.append((int(kib[1]), descriptors(self.pid)))

    def least(self, column):
        """In each quarter of its time."""
        values, count = [sample[column] for sample in self.samples], len(self.samples)
        return [min(values[count * quarter // 4 : count * (quarter + 1) // 4]) for quarter in range(4)]

    def growth(self):
        """Of KiB and of descriptors, from the second quarter to the last. The first is for warming up."""
        return [self.least(column)[3] - self.least(column)[1] for column in range(2)]

    def __str__(self):
        return f"{self.name}, in each quarter of its time: {self.least(0)} KiB, {self.least(1)} descriptors"
