"""MindSpore's parallel compiler: jobs start at once, and their results are taken oldest first."""

import itertools
import os
from collections import deque
from functools import cache
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path
from threading import Event, Lock

import opreg
from opreg_tbe.compiler import compile_job, write_files
from opreg_tbe.jobs import TIME_LIMIT
from opreg_tbe.kernel_json import from_text

_MAX_WORKERS = 24


def _default_workers() -> int:
    limit = os.environ.get("MS_BUILD_PROCESS_NUM") or str(_MAX_WORKERS)
    if not (limit.isdecimal() and 1 <= int(limit) <= _MAX_WORKERS):
        raise opreg.ArgumentError(f"MS_BUILD_PROCESS_NUM must be 1 to {_MAX_WORKERS}, not {limit!r}")
    return min(opreg.cpu.cores(), int(limit))


class ParallelCompiler:
    """Each job has a process of its own, which a thread of the pool watches. So a job that dies takes no other."""

    def __init__(
        self,
        workers: int | None = None,
        time_limit: float = TIME_LIMIT,
        kernel_meta: str | os.PathLike[str] | None = "kernel_meta",
    ) -> None:
        self.workers = _default_workers() if workers is None else workers
        if self.workers < 1 or not time_limit > 0:
            raise opreg.ArgumentError(f"workers and time_limit must be positive, not {self.workers} and {time_limit}")
        self.time_limit, self.kernel_meta = time_limit, kernel_meta
        self._pool: ThreadPool | None = None
        self._ids = itertools.count(1)
        self._pending: deque[tuple[int, AsyncResult[tuple[str, str]]]] = deque()
        self._cancelled, self._writing = Event(), Lock()

    def start_compile_op(self, json_text: str) -> int:
        """The task's id, counting from 1."""
        self._pool = self._pool or ThreadPool(self.workers)
        folder = None if self.kernel_meta is None else Path(self.kernel_meta).absolute()
        task = next(self._ids)
        self._pending.append((task, self._pool.apply_async(self._compile, (json_text, folder, self._cancelled))))
        return task

    def wait_one(self) -> tuple[int, str, str]:
        """The oldest task's id, then "Success" and the kernel's name, or "TBEException:..." and "_"."""
        if not self._pending:
            return -1, "Failed", "Failed"
        task, result = self._pending.popleft()
        return task, *result.get()

    def reset_task_info(self) -> None:
        """Forgets the pending tasks, and stops them. Ids go on counting."""
        self._cancelled.set()
        self._cancelled = Event()
        self._pending.clear()

    def exit(self) -> None:
        """Returns when every worker has ended. A later job starts the pool again."""
        self.reset_task_info()
        if self._pool:
            self._pool.close()
            self._pool.join()
            self._pool = None

    def _compile(self, json_text: str, folder: Path | None, cancelled: Event) -> tuple[str, str]:
        if cancelled.is_set():
            return "Failed", "Failed"
        try:
            job = from_text(json_text)
            files = compile_job(job, self.time_limit, cancelled)
            if folder:
                with self._writing:  # two jobs may be for one kernel
                    write_files(files, folder)
        except (opreg.OpregError, ValueError) as error:
            return f"TBEException:ERROR: {error}\ninput_args: {json_text}", "_"
        return "Success", job["op_info"]["kernel_name"]


@cache
def create_tbe_parallel_compiler() -> ParallelCompiler:
    """The one that the whole process shares."""
    return ParallelCompiler()
