"""Accelerate, and with it Hugging Face's Trainer, joins other processes only on a GPU and with LOCAL_RANK."""

from __future__ import annotations

import copy
import multiprocessing
import os
import sys
from pathlib import Path
from typing import Any

from . import first_folder, job


def complete(args: Any, flags: Any, has_file: bool) -> None:
    """Fills in what neither `flags` nor a config file gave. A description of one machine holds for each learner."""
    is_one_machine = args.num_machines == 1
    has_count = has_file or flags.num_processes is not None
    if has_count:
        os.environ.setdefault("LOCAL_RANK", "0")  # where Accelerate starts one process, it is to stay one
    if is_one_machine or not has_count:
        args.num_processes = job.learners() * max(args.num_processes, 1)
    args.num_machines = job.learners()

    # Otherwise a file was not written for this learner, and its rank is the same in all.
    has_file_address = not is_one_machine and flags.main_process_ip is None and args.main_process_ip is not None
    if not has_file_address and flags.machine_rank is None:
        args.machine_rank = job.learner_rank()
    if not has_file_address and flags.main_process_ip is None:
        args.main_process_ip = os.environ["MASTER_ADDR"]
        args.same_network = args.rdzv_backend == "static"  # or it would write an IPv6 endpoint without brackets
    if args.main_process_port is None:
        args.main_process_port = job.number("MASTER_PORT")
    if is_one_machine or args.deepspeed_multinode_launcher is None:
        args.deepspeed_multinode_launcher = "standard"  # torchrun, which needs no ssh


def adapt_launch(module: Any) -> None:
    @job.around(module, "_validate_launch_command")
    def validate(original: Any, args: Any) -> Any:
        flags = copy.copy(args)
        result = original(args)
        if job.learners() > 1 and flags.num_machines == 1:
            job.train_alone()
        elif job.learners() > 1 and args.num_machines in (1, job.learners()):
            complete(args, flags, has_file=result[1] is not None)
        job.note_launch()
        return result


def can_run_again() -> bool:
    """Not a notebook, a script on standard input, or a worker of multiprocessing."""
    script = getattr(sys.modules["__main__"], "__file__", "")
    is_child = multiprocessing.current_process().name != "MainProcess"
    return os.path.isfile(os.path.join(first_folder, script)) and "ipykernel" not in sys.modules and not is_child


def start_a_process_for_each_gpu(torch: Any) -> None:
    """Becomes torchrun, which runs this process's command from its start, as Lightning would."""
    processes = str(torch.cuda.device_count() or os.environ["PET_NPROC_PER_NODE"])
    if processes == "1":
        os.environ["LOCAL_RANK"] = "0"
        return
    if not can_run_again():
        return
    words = [os.fsdecode(word) for word in Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]]
    print(f"ffdl: starting again under torchrun, to train on every GPU of {job.learners()} learners", file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    os.chdir(first_folder)
    os.environ["PET_NPROC_PER_NODE"] = processes
    os.environ[job.LAUNCHED] = "1"  # but not at the job's word
    os.execv(sys.executable, [sys.executable, "-m", "torch.distributed.run", "--no_python", sys.executable, *words])


def adapt_state(module: Any) -> None:
    @job.around(module.PartialState, "__init__")
    def init(original: Any, self: Any, cpu: bool = False, **options: Any) -> None:
        if self._shared_state or not job.learners() or ("LOCAL_RANK" not in os.environ and job.follows_launch()):
            return original(self, cpu, **options)
        if job.learners() > 1 and "LOCAL_RANK" not in os.environ and not module.torch.distributed.is_initialized():
            start_a_process_for_each_gpu(module.torch)
        has_own_backend = module.is_torch_xla_available() or module.parse_flag_from_env("ACCELERATE_USE_DEEPSPEED")
        if job.number("WORLD_SIZE") > 1 and not has_own_backend and (cpu or self.default_device.type == "cpu"):
            cpu = True
            # Trainer cannot load its optimizer onto the device "cpu:0".
            os.environ.setdefault("ACCELERATE_TORCH_DEVICE", "cpu")
        return original(self, cpu, **options)
