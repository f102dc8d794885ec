"""What a command may replace. Every command writes through `claim` or `claim_file`.

Only files that spikeassay wrote, and that nobody has edited since, are ever deleted.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from spikeassay.core.arguments import argument
from spikeassay.core.errors import InputError
from spikeassay.io.results.fingerprints import fingerprints
from spikeassay.io.results.folder import RECORD, read_record, write_record
from spikeassay.io.results.workspace import SCRATCH, Workspace, workspace

PHY_FILES = (
    *("params.py", "spike_*.npy", "amplitudes.npy", "*template*.npy", "channel_*.npy"),
    *("whitening_mat*.npy", "pc_feature*.npy", "cluster_*.[ct]sv", "_phy_spikes_subset.*", ".phy"),
)
"""The files that make one sorting, curation included; none is of use beside another sorting's."""

# What file browsers and interrupted runs leave behind.
_LITTER = (SCRATCH, ".ds_store", "._", ".directory", "thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Owner:
    """A command that runs others, and may redo its own earlier results without being told to.

    Attributes
    ----------
    command
        ``batch`` or ``demo``.
    out
        The folder in which all its results lie.
    inputs
        Files and folders that none of its runs may replace.
    """

    command: str
    out: Path
    inputs: tuple[Path, ...] = ()


_owner: ContextVar[Owner | None] = ContextVar("owner", default=None)
_held: ContextVar[tuple[Workspace, ...]] = ContextVar("held", default=())


@contextmanager
def owned_by(owner: Owner) -> Iterator[None]:
    """Have the folders that the block writes belong to `owner`."""
    token = _owner.set(owner)
    try:
        yield
    finally:
        _owner.reset(token)


def results_root(out: Path) -> Path:
    """Return the folder that holds `out` and all else that the user's command writes."""
    return owner.out if (owner := _owner.get()) else out


@dataclass(frozen=True)
class Destination:
    """A results folder that this run has to itself."""

    out: Path
    overwrite: bool
    inputs: tuple[Path, ...]
    space: Workspace
    found: dict[str, Any] = field(repr=False)

    @contextmanager
    def staged(self, record: Mapping[str, Any]) -> Iterator[Path]:
        """Yield a scratch folder to fill, and make it the results if the block succeeds."""
        folder, out = self.space.scratch(), self.space.out
        yield folder
        owner = owner.command if (owner := _owner.get()) else record["command"]
        write_record(folder, {**record, "owner": owner})
        if not out.exists():
            folder.rename(out)
            return
        if read_record(out) != self.found:
            check(self.out, overwrite=self.overwrite)
        # The record comes last, and goes first: without it the folder counts as unfinished.
        new = sorted((path.name for path in folder.iterdir()), key=RECORD.__eq__)
        read = [Path(entry["path"]) for entry in record.get("inputs", ())]
        displaced = _displaced(out, new)
        _refuse_inputs(displaced, [*self.inputs, *read])
        ours, trash = _deletable(out, displaced), self.space.scratch()
        kept = next(path for n in count(1) if not os.path.lexists(path := out / f"kept-{n}"))
        moves = [(path, (trash if path in ours else kept) / path.name) for path in displaced]
        try:
            self.space.move_all([*moves, *((folder / name, out / name) for name in new)])
        except PermissionError as error:
            raise InputError(
                f"{error.filename or out} cannot be replaced, so {self.out} was left as it was. "
                "Close any program that has it open, and run again."
            ) from error


@contextmanager
def claim(out: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> Iterator[Destination]:
    """Reserve a results folder for the block, or refuse it before any work is done."""
    inputs = tuple(inputs)
    _check_place(out, inputs)
    with ExitStack() as stack:
        space = next((held for held in _held.get() if held.out == out.resolve()), None)
        if space is None:
            space = stack.enter_context(workspace(out))
            stack.callback(_held.reset, _held.set((*_held.get(), space)))
        check(out, overwrite=overwrite, inputs=inputs)
        yield Destination(out, overwrite, inputs, space, read_record(out))


@contextmanager
def claim_file(
    path: Path, *, overwrite: bool, check_ours: Callable[[Path], None] | None = None
) -> Iterator[Path]:
    """Reserve a file, and yield a scratch path that takes its place if the block succeeds.

    `check_ours` refuses an existing file that is not of the kind to be written.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'model.npz'}.")
    if not (home := _nearest_existing(path.parent)).is_dir():
        raise InputError(f"{home} is a file, so it cannot hold {path.name}. Choose another folder.")

    def check_file() -> None:
        if path.exists() and check_ours:
            check_ours(path)
        if path.exists() and not overwrite:
            remedy = f"Choose another name, or give {argument('overwrite', True)}."
            raise InputError(f"{path} exists. {remedy}")

    with workspace(path) as space:
        check_file()
        yield (staged := space.scratch() / path.name)
        check_file()
        staged.replace(space.out)


def check(
    out: Path, *, overwrite: bool, inputs: Iterable[Path] = (), names: Iterable[str] = ()
) -> None:
    """Refuse a folder that may not be written. `names` are files that are known to be coming."""
    inputs = tuple(inputs)
    _check_place(out, inputs)
    if not out.exists():
        return
    owner = _owner.get()
    if not (overwrite or _holds_only(out, owner.command if owner else None)):
        raise InputError(
            f"{out} is not empty. Choose another {argument('out')}, or give "
            f"{argument('overwrite', True)} to replace the results in it; other files are kept."
        )
    _refuse_inputs(_displaced(out, names), inputs)


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())


def _check_place(out: Path, inputs: Iterable[Path]) -> None:
    remedy = f"Choose another {argument('out')}"
    if not (existing := _nearest_existing(out)).is_dir():
        raise InputError(f"{existing} is a file, so {out} cannot be a folder. {remedy}.")
    if out.exists() and any(path.exists() and path.samefile(out) for path in _all_of(inputs)):
        raise InputError(f"{out} is an input, and those are never written to. {remedy}.")


def _all_of(inputs: Iterable[Path]) -> list[Path]:
    return [*inputs, *(owner.inputs if (owner := _owner.get()) else ())]


def _holds_only(folder: Path, owner: str | None) -> bool:
    """Whether the folder is empty, or holds the results of `owner`, finished or interrupted."""
    if owner and (record := read_record(folder)):
        return owner == (record.get("owner") or _former_owner(folder, record["command"]))
    entries = [path for path in folder.iterdir() if not path.name.casefold().startswith(_LITTER)]
    return all(owner and path.is_dir() and _holds_only(path, owner) for path in entries)


def _former_owner(folder: Path, command: str) -> str:
    """Release 0.1.0 recorded no owner, so the folders round about must tell."""
    above = folder.resolve().parent
    if any(read_record(home / "input").get("command") == "demo" for home in (folder, above)):
        return "demo"
    is_recording = command == "analyze" and read_record(above).get("command") == "batch"
    return "batch" if is_recording else command


def _sorting_in(out: Path) -> set[Path]:
    return {path for pattern in PHY_FILES for path in out.glob(pattern)}


def _displaced(out: Path, new: Iterable[str]) -> list[Path]:
    """List what must go: earlier results, namesakes of the new, and the rest of a sorting."""
    earlier = {name.partition("/")[0] for name in read_record(out).get("outputs", ())}
    names, present = {RECORD, *earlier, *new}, {path.name for path in out.iterdir()}
    # Where the file system ignores case, Units.csv is in the way of units.csv.
    variants = {name.casefold() for name in names - present if os.path.lexists(out / name)}
    paths = {out / name for name in present if name in names or name.casefold() in variants}
    sorting = _sorting_in(out)
    if paths & sorting or "spike_times.npy" in names:
        paths |= sorting
    return sorted(paths, key=lambda path: (path.name != RECORD, path.name))


def _refuse_inputs(displaced: Iterable[Path], inputs: Iterable[Path]) -> None:
    needed = {
        place for path in _all_of(inputs) for place in (path.resolve(), *path.resolve().parents)
    }
    if used := next((path for path in displaced if path.resolve() in needed), None):
        raise InputError(
            f"{used} is an input that the results would replace. Choose another {argument('out')}."
        )


def _deletable(out: Path, displaced: Iterable[Path]) -> set[Path]:
    """Choose the files that are as we wrote them. A sorting is so as a whole, or not at all."""
    record = read_record(out)
    written = record.get("outputs", {}).items()
    ours = {out / RECORD} if record else set()
    for path in displaced:
        if (
            not path.is_symlink()
            and (now := fingerprints(out, path.name))
            and now.items() <= written
        ):
            ours.add(path)
    sorting = _sorting_in(out)
    return ours if sorting <= ours else ours - sorting
