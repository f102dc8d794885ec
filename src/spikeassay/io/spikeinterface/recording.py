"""What SpikeInterface says of the recording that was sorted: its probe, start and raw file."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.errors import InputError
from spikeassay.io.binary import refusing_damage
from spikeassay.io.raw_files import RawBinary, layout
from spikeassay.io.spikeinterface.store import Store

_MICRONS = {"um": 1.0, "mm": 1e3, "m": 1e6}  # in each of probeinterface's units


@dataclass(frozen=True)
class Described:
    """The descriptions in a sorter's or an analyzer's folder. Any may be empty.

    Attributes
    ----------
    folder
        Where relative paths start.
    steps
        The recording that was sorted, then the one that it was made from, and so on.
    attributes, probes
        Its channels and length; and its probes, in probeinterface's format.
    """

    folder: Path
    steps: list[dict[str, Any]]
    attributes: dict[str, Any]
    probes: dict[str, Any]

    @classmethod
    def of(cls, folder: Path, store: Store) -> Described:
        """Read the descriptions. One that was pickled is passed over."""
        info = folder / "recording_info"
        in_zarr = store.attributes(info)
        step: Any = store.json(folder / "spikeinterface_recording.json")
        step = step or store.json(folder / "recording.json")
        if in_zarr:
            with suppress(InputError, ValueError):  # before Zarr 3, it was an array of objects
                if (text := store.array(folder / "recording")) is not None:
                    step = json.loads(text.tobytes())
        steps = []
        while isinstance(step, dict) and isinstance(arguments := step.get("kwargs"), dict):
            steps.append(step)
            step = arguments.get("recording") or arguments.get("parent_recording")
        return cls(
            folder,
            steps,
            in_zarr.get("recording_attributes")
            or store.json(info / "recording_attributes.json")
            or store.json(folder / "recording_attributes.json"),
            in_zarr.get("probegroup")
            or store.json(info / "probegroup.json")
            or (steps[0].get("probegroup") if steps else None)
            or {},
        )

    def channels(self) -> tuple[Floats | None, Ints | None]:
        """Return the sorted channels' positions in µm, and their shanks if there are several."""
        with refusing_damage(self.folder, "description of a probe"):
            contacts = [each for probe in enumerate(self._probes()) for each in _contacts(*probe)]
            if not (wired := sorted(contact for contact in contacts if contact[0] >= 0)):
                return None, None
            _, positions, names = zip(*wired, strict=True)
            shanks = np.unique(names, return_inverse=True)[1]
            return np.array(positions), shanks if shanks.any() else None

    def _probes(self) -> list[dict[str, Any]]:
        if self.probes:
            return list(self.probes["probes"])
        # Before version 0.105, the positions were a property of the channels.
        own = (self.steps[0] if self.steps else self.attributes).get("properties") or {}
        if (positions := own.get("location")) is None:
            return []
        return [{"contact_positions": positions, "shank_ids": own.get("group")}]

    def start_time(self) -> float:
        """The time that the descriptions give to the first sample that was sorted, in seconds."""
        with suppress(InputError), refusing_damage(self.folder, "description of a recording"):
            frames = sum(step["kwargs"].get("start_frame") or 0 for step in self.steps)
            start = (self._binary()[0].get("t_starts") or [0])[0] or 0
            return float(start + (frames and frames / self.attributes["sampling_frequency"]))
        return 0.0

    def raw(self) -> RawBinary | None:
        """Describe the binary that the recording was made from, if it was, and that is there."""
        positions, _ = self.channels()
        with refusing_damage(self.folder, "description of a recording"):
            binary, home = self._binary()
            paths = tuple(filter(None, (_find(p, home) for p in binary.get("file_paths", ()))))
            if len(paths) != 1 or positions is None or binary.get("time_axis"):
                return None
            width, offset = binary.get("num_channels") or binary["num_chan"], binary["file_offset"]
            n_samples, width, dtype = layout(paths, width, binary["dtype"], offset)
            columns = self._columns(binary.get("channel_ids") or range(width))
        if columns.size != len(positions):
            raise InputError(f"{self.folder} does not say which channels of {paths[0]} it sorted.")
        is_filtered = bool(binary.get("is_filtered"))
        return RawBinary(paths, n_samples, width, dtype, offset, is_filtered, columns, positions)

    def _binary(self) -> tuple[dict[str, Any], Path]:
        """Return the first recording's arguments, and where their relative paths start."""
        first = self.steps[-1] if self.steps else {}
        kind = first.get("class", "").rpartition(".")[2]
        if kind == "BinaryRecordingExtractor":
            return first["kwargs"], self.folder
        if kind == "BinaryFolderRecording" and (
            home := _find(first["kwargs"]["folder_path"], self.folder)
        ):
            return Store().json(home / "binary.json").get("kwargs", {}), home
        return {}, self.folder

    def _columns(self, ids: Any) -> Ints:
        """Follow the file's channels through each step that chose or renamed some."""
        columns = {str(name): column for column, name in enumerate(ids)}
        for step in reversed(self.steps[:-1]):
            if step["class"].endswith(".ChannelSliceRecording"):
                old = step["kwargs"]["channel_ids"] or list(columns)
                new = step["kwargs"].get("renamed_channel_ids") or old
                columns = {str(b): columns[str(a)] for a, b in zip(old, new, strict=True)}
        sorted_ids = self.attributes.get("channel_ids") or columns
        return np.array([columns[str(name)] for name in sorted_ids], np.int64)


def _contacts(number: int, probe: dict[str, Any]) -> list[tuple[int, list[float], str]]:
    """List each contact's channel (-1 if it has none), position and shank."""
    positions = np.array(probe["contact_positions"], np.float64)[:, :2]
    positions *= _MICRONS[probe.get("si_units", "um")]
    channels = probe.get("device_channel_indices") or range(len(positions))
    shanks = probe.get("shank_ids") or [""] * len(positions)
    names = [f"{number:>3}{shank:>9}" for shank in shanks]  # padded, so that 10 comes after 9
    return list(zip(channels, positions.tolist(), names, strict=True))


def _find(written: str, home: Path) -> Path | None:
    """Find a path where it is said to be, or else by its name in or beside `home`."""
    name, home = PureWindowsPath(written).name, home.resolve()
    places = (home / written.replace("\\", "/"), home / name, home.parent / name)
    # Unlike Path.exists, this takes a path that we may not look at as absent.
    return next((place.resolve() for place in places if os.path.exists(place)), None)  # noqa: PTH110
