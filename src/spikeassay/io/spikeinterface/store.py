"""SpikeInterface's two ways of saving: folders of ``.npy`` and JSON files, and Zarr stores."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError
from spikeassay.core.limits import check_bytes
from spikeassay.io.arrays.npy import map_array
from spikeassay.io.binary import refusing_damage

_ZARR_ARRAYS = ("zarr.json", ".zarray")  # what describes an array in versions 3 and 2


@dataclass
class Store:
    """Loads arrays and descriptions, and lists the files that were opened."""

    files: list[Path] = field(default_factory=list)

    def json(self, file: Path) -> dict[str, Any]:
        """Parse a description; it is empty if the file is absent."""
        if not file.is_file():
            return {}
        self.files.append(file)
        with refusing_damage(file, "JSON file"):
            return dict(json.loads(file.read_bytes()))

    def attributes(self, group: Path) -> dict[str, Any]:
        """Return a Zarr group's attributes; none for a plain folder."""
        return self.json(group / "zarr.json").get("attributes") or self.json(group / ".zattrs")

    def array(self, stem: Path) -> Array | None:
        """Load ``stem.npy`` or the Zarr array ``stem``, if there is either."""
        if (file := stem.with_name(f"{stem.name}.npy")).is_file():
            self.files.append(file)
            return map_array(file)
        if not (described := [d for name in _ZARR_ARRAYS if (d := self.json(stem / name))]):
            return None
        if "pickle" in json.dumps(described).casefold():
            raise InputError(f"{stem} is pickled, which could run code. Save plain arrays.")
        self.files += sorted(path for path in stem.rglob("*") if path.is_file())
        return _zarr_array(stem)


def _zarr_array(path: Path) -> Array:
    try:
        from zarr import open_array
    except ImportError:
        raise InputError(
            f'{path} is in Zarr\'s format. Reading it needs zarr: pip install "spikeassay[zarr]".'
        ) from None
    with refusing_damage(path, "Zarr array"):
        stored = open_array(str(path), mode="r")
        check_bytes(path, stored.size * np.dtype(stored.dtype).itemsize)
        array = np.asarray(stored[...])
    return np.array(array.tolist()) if array.dtype.kind in "OT" else array
