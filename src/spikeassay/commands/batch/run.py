"""``spikeassay batch``: analyse many recordings, and then the study that they make."""

import json
import shutil
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from spikeassay.commands.batch import BatchOptions
from spikeassay.commands.batch.manifest import Job, read_manifest
from spikeassay.commands.batch.study import summarise
from spikeassay.commands.batch.workers import run_all
from spikeassay.commands.shared.options import RunOptions
from spikeassay.commands.shared.run import start
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.errors import InputError, explained, find_name
from spikeassay.core.progress import tracked
from spikeassay.io.results.folder import RECORD, SCRATCH, read_record, unchanged


def batch(
    manifest: Path, options: BatchOptions, running: RunOptions
) -> tuple[Report, dict[str, str]]:
    """Analyse what is not yet done; return the study's report, and why any recordings failed."""
    out = running.out
    listed = read_manifest(manifest, running)
    for column in filter(None, [*(options.group or ()), options.by]):
        find_name(column, ["recording", *listed.metadata], what="metadata column")
    with start("batch", [manifest], running, options, resumes=_is_a_batch(out)) as run:
        failures = {name: job for name, job in listed.jobs.items() if isinstance(job, str)}
        pending = {
            name: job
            for name, job in listed.jobs.items()
            if isinstance(job, Job) and not _is_done(job)
        }
        skipped = len(listed.jobs) - len(failures) - len(pending)
        # Workers stage their folders in here, where an interrupted batch can find them.
        created = not out.exists()
        out.mkdir(parents=True, exist_ok=True)
        try:
            finished = run_all(_analyse, pending, jobs=running.jobs, scheduler=options.scheduler)
            failures |= {
                name: said for name, said in tracked(finished, len(pending), "Recordings") if said
            }
        finally:
            for scratch in [*out.glob(f"{SCRATCH}*"), *out.glob(f"*/{SCRATCH}*")]:
                shutil.rmtree(scratch, ignore_errors=True)
            if created and not any(out.iterdir()):
                out.rmdir()
        failures = {name: failures[name] for name in listed.jobs if name in failures}
        if len(failures) == len(listed.jobs):
            raise InputError(
                " ".join(
                    [
                        "No recording could be analysed.",
                        *(f"{n}: {why}" for n, why in list(failures.items())[:5]),
                    ]
                )
            )
        tables, page = summarise(
            manifest.stem, out, listed, failures, skipped, options, run.command_line
        )
        return run.finish(tables, page, [manifest]), failures


def _is_a_batch(out: Path) -> bool:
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
    if record.get("versions", {}).get("spikeassay") != version("spikeassay"):
        return False
    groups = (job.reading, job.choice, job.grouping, job.running)
    wanted = {"sources": job.sources} | {
        k: v for group in groups for k, v in asdict(group).items() if k != "out"
    }
    if any(
        record["settings"].get(key) != value
        for key, value in json.loads(json.dumps(wanted, default=str)).items()
    ):
        return False
    # Curating a Phy folder can add files that were not there to be read.
    written, read = (
        (out / RECORD).stat().st_mtime_ns,
        {Path(entry["path"]) for entry in record["inputs"]},
    )
    added = (
        path
        for source in job.sources
        if source.is_dir()
        for path in source.resolve().iterdir()
        if path not in read
    )
    return (
        all((out / name).is_file() for name in record["outputs"])
        and all(unchanged(entry) for entry in record["inputs"])
        and not any(
            path.suffix in (".npy", ".tsv", ".csv") and path.stat().st_mtime_ns > written
            for path in added
        )
    )


def _analyse(job: Job) -> str:
    """Run in a worker, which reads the files itself; return why it failed, or nothing."""
    from spikeassay.commands.analyze.run import analyze

    try:
        # A task is run again if its worker dies, perhaps just after finishing.
        if not _is_done(job):
            with threadpool_limits(1):
                analyze(job.sources, job.reading, job.choice, job.grouping, job.running)
    except (InputError, OSError, MemoryError) as error:
        return explained(error)
    return ""
