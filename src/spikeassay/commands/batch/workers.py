"""Running a batch's recordings in other processes: on this machine, or on a Dask cluster."""

import gc
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from typing import Any, TypeVar

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from spikeassay.core.errors import InputError

Task = TypeVar("Task")

_DIED = "Its worker died, perhaps for lack of memory. Try fewer --jobs, or larger workers."
_CONNECT_SECONDS = 20  # a mistyped address should not hang the command


def run_all(
    work: Callable[[Task], str],
    tasks: Mapping[str, Task],
    *,
    jobs: int | None,
    scheduler: str | None,
) -> Iterator[tuple[str, str]]:
    """Yield each task's name and what `work` said of it, as they finish.

    A dying local worker takes the pool with it. The tasks that were then running get a pool each,
    so that only the one to blame is given up; Dask does the like by itself.
    """
    waiting, suspects = list(tasks), 0
    while waiting:
        names = waiting[:1] if suspects else list(waiting)
        n_workers = min(jobs or cpu_count(), len(names))
        with _executor(n_workers, scheduler) as executor:
            futures = {executor.submit(work, tasks[name]): name for name in names}
            for future in as_completed(futures):
                if future.cancelled():
                    raise InputError(f"The scheduler at {scheduler} went away. Run again to go on.")
                if len(names) == 1 or not isinstance(future.exception(), BrokenExecutor):
                    waiting.remove(futures[future])
                    yield futures[future], _outcome(future)
        suspects = suspects - 1 if suspects else n_workers


def _outcome(future: Future[str]) -> str:
    error = future.exception()
    # Dask is optional, so its error is known only by name.
    if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
        return _DIED
    return repr(error) if error else future.result()


def _start_worker(lifeline: Any, thresholds: tuple[int, ...]) -> None:
    """End this worker when the pipe to the batch closes, as it does even if that is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    gc.set_threshold(*thresholds)  # the workers' imports gain from them as ours did


@contextmanager
def _executor(n_workers: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        lifeline, our_end = Pipe(duplex=False)
        arguments = (lifeline, gc.get_threshold())
        pool = ProcessPoolExecutor(n_workers, initializer=_start_worker, initargs=arguments)
        with lifeline, our_end:
            try:
                yield pool
            finally:
                pool.shutdown(kill_workers=True)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. Install spikeassay with its extra "cluster".'
        ) from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, and give "
            "the address it prints."
        ) from error
    with client:
        yield client.get_executor(pure=False)
