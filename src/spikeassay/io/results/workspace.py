"""A hidden folder in which one run at a time prepares its files, and swaps them into place."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

from spikeassay.core.arguments import argument
from spikeassay.core.errors import InputError

SCRATCH = ".spikeassay-"

_LOCK, _JOURNAL = "lock", "journal.json"


@dataclass(frozen=True)
class Workspace:
    """The hidden `folder` of the run that is writing `out`."""

    out: Path
    folder: Path

    def scratch(self) -> Path:
        """Make an empty folder.

        Not with ``tempfile``, whose owner-only permissions its files would keep on Windows.
        """
        (path := self.folder / token_hex(4)).mkdir()
        return path

    def move_all(self, moves: Sequence[tuple[Path, Path]]) -> None:
        """Make all of these renames or none; from a journal, `tidy` undoes an unfinished series."""
        entries = [
            [*(os.path.relpath(path, self.folder) for path in move), _modified(move[0])]
            for move in moves
        ]
        (self.folder / _JOURNAL).write_text(json.dumps(entries), encoding="utf-8")
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            source.rename(target)
        self._close_journal()

    def tidy(self) -> None:
        """Undo an unfinished swap, and then delete what can be deleted."""
        if (self.folder / _JOURNAL).exists():
            self._undo()
            self._close_journal()
        for path in self.folder.iterdir():
            if path.name != _LOCK:
                shutil.rmtree(path, ignore_errors=True)

    def _close_journal(self) -> None:
        (self.folder / _JOURNAL).rename(self.scratch() / _JOURNAL)

    def _undo(self) -> None:
        try:
            entries = json.loads((self.folder / _JOURNAL).read_bytes())
        except ValueError:  # cut short, so nothing had been moved yet
            return
        if not os.path.lexists(os.path.normpath(self.folder / entries[-1][0])):
            return  # the last move was made
        for *names, modified_ns in reversed(entries):
            source, target = (Path(os.path.normpath(self.folder / name)) for name in names)
            if not (self._holds(source) and self._holds(target)):
                continue
            was_moved = os.path.lexists(target) and not os.path.lexists(source)
            # A new file that somebody has edited since is theirs now.
            if was_moved and (source.parent == self.out or _modified(target) == modified_ns):
                target.rename(source)
            if target.parent != self.out:
                _remove_if_empty([target.parent])

    def _holds(self, path: Path) -> bool:
        return any(path.parent.resolve().is_relative_to(home) for home in (self.out, self.folder))


@contextmanager
def workspace(out: Path) -> Iterator[Workspace]:
    """Have the file or folder `out` to oneself for the block.

    The lock is the operating system's, so it ends with the process however that ends.
    """
    out = out.resolve()
    # Renames are atomic within a file system, and the parent of an existing folder may be another.
    beside = out.parent / f"{SCRATCH}{out.name}"
    folder = out / SCRATCH if out.is_dir() and not beside.exists() else beside
    made = [parent for parent in folder.parents if not parent.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except PermissionError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Choose another {argument('out')}."
        ) from error
    if (descriptor := _lock(folder / _LOCK)) is None:
        raise InputError(
            f"Another run is writing {out}. Wait for it, or choose another {argument('out')}."
        )
    space = Workspace(out, folder)
    try:
        space.tidy()
        try:
            yield space
        finally:
            space.tidy()
    finally:
        _unlock(folder / _LOCK, descriptor)
        _remove_if_empty([folder, *made])


def clear_leftovers(out: Path) -> None:
    """Undo and remove what a killed run left of `out`, unless another run is now at work on it."""
    if (out / SCRATCH).exists() or (out.parent / f"{SCRATCH}{out.name}").exists():
        with suppress(InputError), workspace(out):
            pass


def _modified(path: Path) -> int:
    return path.lstat().st_mtime_ns


def _remove_if_empty(folders: Sequence[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


if sys.platform == "win32":
    import msvcrt

    def _lock(path: Path) -> int | None:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            os.close(descriptor)
            return None
        return descriptor

    def _unlock(path: Path, descriptor: int) -> None:
        os.close(descriptor)
        with suppress(OSError):  # the next run has it open already
            path.unlink()

else:
    import fcntl

    def _lock(path: Path) -> int | None:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder deletes the file, perhaps just after we opened it.
            is_ours = os.path.samestat(os.fstat(descriptor), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        except OSError:  # some cluster file systems have no locks; the swap checks again
            is_ours = True
        if is_ours:
            return descriptor
        os.close(descriptor)
        return None

    def _unlock(path: Path, descriptor: int) -> None:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)
