"""Where independent work runs: in this process, in local ones, or on a Dask cluster.

Tasks take and return values and touch no files, so workers need no shared disk.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

from forlac_core.errors import ForlacError
from forlac_core.extras import require


class _Here(Executor):
    """Runs each task at once: one task is not worth a process."""

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(function(*args, **kwargs))
        return future


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


class Workers(NamedTuple):
    jobs: int | None = None  # local processes; None is one a core
    scheduler: str | None = None

    def width(self, tasks: int) -> int:
        """How many of `tasks` to keep running at once."""
        return tasks if self.scheduler else min(tasks, self.jobs or len(os.sched_getaffinity(0)))

    def here(self, tasks: int) -> bool:
        return not self.scheduler and self.width(tasks) <= 1

    @contextlib.contextmanager
    def executor(self, tasks: int) -> Iterator[Executor]:
        if self.scheduler:
            require("distributed")
            from distributed import Client

            with Client(self.scheduler, timeout=10) as client:
                yield client.get_executor(pure=False)
        elif self.here(tasks):
            yield _Here()
        else:
            others = set(multiprocessing.active_children())
            context = multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(self.width(tasks), context, _follow_parent)
            try:
                yield pool
            except BrokenProcessPool:
                raise ForlacError(
                    "a worker process was killed, perhaps for lack of memory"
                ) from None
            finally:
                for process in set(multiprocessing.active_children()) - others:
                    process.terminate()
                pool.shutdown(cancel_futures=True)

    def each[T](self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        """`function(*task)` for each task, in order, as soon as it is there."""
        with self.executor(len(tasks)) as executor:
            futures = (executor.submit(function, *task) for task in tasks)
            for future in futures if self.here(len(tasks)) else list(futures):
                yield future.result()

    def map[T](self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T]:
        return list(self.each(function, tasks))
