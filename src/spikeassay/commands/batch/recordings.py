"""Analysing those of a batch's recordings that are not yet finished."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from threadpoolctl import threadpool_limits

from spikeassay.commands.analyze import analyze
from spikeassay.commands.batch.manifest import Job
from spikeassay.commands.batch.workers import run_all
from spikeassay.commands.shared.run import recorded
from spikeassay.core.errors import InputError, explained
from spikeassay.core.logbook import note
from spikeassay.core.progress import tracked
from spikeassay.core.version import __version__
from spikeassay.core.wording import counted
from spikeassay.io.results.folder import RECORD, SCRATCH, read_record, unchanged

_MOST_REASONS = 5  # if every recording fails, it is mostly for one reason
_CURATION_SUFFIXES = (".npy", ".tsv", ".csv")


def analyse_pending(
    jobs: Mapping[str, Job | str], out: Path, *, n_workers: int | None, scheduler: str | None
) -> dict[str, str]:
    """Analyse what is not yet done, and return why any recordings failed."""
    reasons = {name: job for name, job in jobs.items() if isinstance(job, str)}
    pending = {
        name: job for name, job in jobs.items() if isinstance(job, Job) and not _is_done(job)
    }
    skipped = len(jobs) - len(reasons) - len(pending)
    # Workers stage their folders in here, where an interrupted batch can find them.
    created = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        finished = run_all(_analyse, pending, jobs=n_workers, scheduler=scheduler)
        reasons.update(tracked(finished, len(pending), "Recordings"))
    finally:
        for scratch in [*out.glob(f"{SCRATCH}*"), *out.glob(f"*/{SCRATCH}*")]:
            shutil.rmtree(scratch, ignore_errors=True)
        if created and not any(out.iterdir()):
            out.rmdir()
    failures = {name: reasons[name] for name in jobs if reasons.get(name)}
    if len(failures) == len(jobs):
        first = [f"{name}: {why}" for name, why in failures.items()][:_MOST_REASONS]
        raise InputError(f"No recording could be analysed. {' '.join(first)}")
    note(*(f"{name} failed, and is left out: {why}" for name, why in failures.items()))
    if skipped:
        note(f"Skipped {counted(skipped, 'finished recording')} that had not changed.")
    return failures


def holds_a_batch(out: Path) -> bool:
    """Whether the folder holds an earlier batch, finished or interrupted."""
    if record := read_record(out):
        return bool(record.get("command") == "batch")
    return out.is_dir() and all(
        path.name.startswith(SCRATCH) or read_record(path) for path in out.iterdir()
    )


def _is_done(job: Job) -> bool:
    """Whether these results are there, by this version, from the same settings and input files."""
    out = job.running.out
    record = read_record(out)
    if record.get("versions", {}).get("spikeassay") != __version__:
        return False
    settings = recorded([job.reading, job.choice, job.grouping, job.running])
    wanted = json.loads(json.dumps({"sources": job.sources, **settings}, default=str))
    del wanted["out"]  # the results may have been moved
    return (
        all(record["settings"].get(name) == value for name, value in wanted.items())
        and all((out / name).is_file() for name in record["outputs"])
        and all(unchanged(entry) for entry in record["inputs"])
        and not _curated_since(job, {Path(entry["path"]) for entry in record["inputs"]})
    )


def _curated_since(job: Job, read: set[Path]) -> bool:
    """Whether a source folder has gained files, as in Phy, that were not there to be read."""
    written = (job.running.out / RECORD).stat().st_mtime_ns
    files = {path for source in job.sources for path in source.resolve().glob("*")}
    return any(
        p.suffix in _CURATION_SUFFIXES and p.stat().st_mtime_ns > written for p in files - read
    )


def _analyse(job: Job) -> str:
    """Run in a worker, which reads the files itself; return why it failed, or nothing."""
    import scipy.linalg  # noqa: F401 (SciPy's own BLAS can only be limited once it is loaded)

    try:
        # A task is run again if its worker dies, perhaps just after finishing.
        if not _is_done(job):
            with threadpool_limits(1):
                analyze(
                    job.sources,
                    choice=job.choice,
                    running=job.running,
                    grouping=job.grouping,
                    reading=job.reading,
                )
    except (InputError, OSError, MemoryError) as error:
        return explained(error)
    return ""
