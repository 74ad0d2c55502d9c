"""Runs scans in worker processes, so that a crash or a hang costs one scan.

A worker reads one task a line and answers one line. It stays for the next task, which saves its
start-up, and it ends as soon as its pipe does, so none outlives a batch that is killed.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from queue import SimpleQueue

from pydantic import TypeAdapter

from fmtct.core.errors import InputError
from fmtct.pipeline.batch.task import Endings, Task, work

MOST_DEFAULT_JOBS = 4  # memory runs out before cores do
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass(frozen=True)
class Local:
    """`jobs` scans at a time, which share the cores. Each may take `minutes`."""

    jobs: int | None = None
    minutes: float = 60

    def __post_init__(self) -> None:
        if not self.minutes > 0 or (self.jobs is not None and self.jobs < 1):
            raise InputError("a batch needs time and a worker", "Give jobs and minutes above 0")

    def __call__(self, tasks: Sequence[Task]) -> Endings:
        cores = (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
        jobs = min(self.jobs or min(cores, MOST_DEFAULT_JOBS), len(tasks))
        workers = [_Worker(threads=max(cores // jobs, 1)) for _ in range(jobs)]
        idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in workers:
            idle.put(worker)

        def on_an_idle_worker(task: Task) -> tuple[Task, str | None]:
            worker = idle.get()
            try:
                return task, worker.do(task, self.minutes)
            finally:
                idle.put(worker)

        pool = ThreadPoolExecutor(jobs)
        try:
            for future in as_completed([pool.submit(on_an_idle_worker, task) for task in tasks]):
                yield future.result()
        finally:
            for worker in workers:
                worker.dismiss()
            pool.shutdown(cancel_futures=True)
            for worker in workers:
                worker.clear()


class _Worker:
    def __init__(self, threads: int) -> None:
        self._environment = dict.fromkeys(THREAD_VARIABLES, str(threads)) | dict(os.environ)
        self._process: subprocess.Popen[str] | None = None
        self._dismissed, self._lock = False, threading.Lock()

    def do(self, task: Task, minutes: float) -> str | None:
        with self._lock:
            if self._dismissed:
                return "the batch was stopped"
            process = self._process = self._process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=self._environment,
            )
        assert process.stdin and process.stdout
        deadline_s, answer = time.monotonic() + 60 * minutes, ""
        limit = threading.Timer(60 * minutes, process.kill)
        limit.start()
        with suppress(OSError):
            print(json.dumps(asdict(task), default=str), file=process.stdin, flush=True)
            answer = process.stdout.readline()
        limit.cancel()
        if answer:
            return json.loads(answer)
        self.clear()
        if time.monotonic() >= deadline_s:
            return f"It was stopped after {minutes:g} minutes. Raise --minutes."
        return (
            f"Its process died with status {process.returncode}. If memory ran out, lower --jobs."
        )

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            if self._process:
                self._process.kill()

    def clear(self) -> None:
        """Release the pipes of a process that has ended."""
        with self._lock:
            if self._process:
                self._process.communicate()
            self._process = None


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the batch hears Ctrl-C too, and ends its workers
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    lines: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        task = TypeAdapter(Task).validate_python(json.loads(lines.get()))
        print(json.dumps(work(task)), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
