"""A batch's manifest: a row a recording."""

import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pandas as pd
from cyclopts import CycloptsError, convert

from spikeassay.commands.shared.options import (
    GroupOptions,
    ReadOptions,
    ResponseOptions,
    RunOptions,
)
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.wording import listed
from spikeassay.io import read_table
from spikeassay.io.tables.text import load_table

_GROUPS = (ReadOptions, ResponseOptions, GroupOptions, RunOptions)
_TYPES = {name: kind for group in _GROUPS for name, kind in get_type_hints(group).items()}
_WHOLE_BATCH = ("out", "overwrite", "jobs")
_RESERVED = re.compile(r'[/\\:*?"<>|\x00-\x1f]|^\.|\.(csv|html|json)$|^kept-\d+$', re.IGNORECASE)


@dataclass(frozen=True)
class Job:
    """The arguments of one `analyze`."""

    sources: list[Path]
    reading: ReadOptions
    choice: ResponseOptions
    grouping: GroupOptions
    running: RunOptions


@dataclass(frozen=True, eq=False)
class Manifest:
    """Each recording's job, or why its row is unusable; and the metadata, indexed by name."""

    jobs: dict[str, Job | str]
    metadata: pd.DataFrame
    notes: tuple[str, ...]


def read_manifest(path: Path, running: RunOptions) -> Manifest:
    """Read a manifest, in which paths count from its own folder. `running` holds the defaults."""
    # Read as text, so that the name 007 stays what it is.
    table = load_table(path, as_text=read_table(path).columns).to_frame().astype("str")
    table = table.apply(lambda column: column.str.strip()).replace("", None)
    table = table.rename(
        columns=lambda c: (
            key
            if (key := re.sub(r"[- ]", "_", str(c).lstrip("-").casefold()))
            in (*_TYPES, "name", "source")
            else c
        )
    )
    for required in ("name", "source", "label"):
        find_name(required, table.columns, what=f"column in {path.name} named")
    if shared := [name for name in _WHOLE_BATCH if name in table]:
        raise InputError(
            f'{path} has a column "{shared[0]}", which holds for the whole batch. Give '
            f"--{shared[0]} instead."
        )
    _check_names(table["name"], path)
    table = table.set_index("name").rename_axis("recording")
    options, notes = ["source", *(name for name in table if name in _TYPES)], []
    # "control" and "mutant" are no unit columns: such a column describes the recordings.
    if "group" in table and table["group"].nunique() > 1:
        options.remove("group")
        notes.append(
            'The manifest\'s column "group" varies, so it was taken as metadata, not as --group.'
        )
    jobs: dict[str, Job | str] = {}
    for name, row in table[options].iterrows():
        try:
            jobs[str(name)] = _job(
                row.dropna().to_dict(),
                path.absolute().parent,
                replace(running, out=running.out.absolute() / str(name)),
            )
        except InputError as error:
            jobs[str(name)] = str(error)
    return Manifest(jobs, table.drop(columns=options), tuple(notes))


def _check_names(names: pd.Series, path: Path) -> None:
    if names.empty or names.isna().any():
        raise InputError(f"{path} needs one or more rows, each with a name. Name every recording.")
    if len(twice := names[names.str.casefold().duplicated()]):
        raise InputError(f"{path} names {listed(twice)} twice. Give each recording its own name.")
    if len(unfit := [name for name in names if _RESERVED.search(name)]):
        raise InputError(
            f'{path}: "{unfit[0]}" cannot name a folder of results. Use letters, digits, _ and -.'
        )


def _job(cells: dict[Any, str], home: Path, running: RunOptions) -> Job:
    for required in ("source", "label"):
        if required not in cells:
            raise InputError(f'Its "{required}" is blank. Fill it in.')
    sources = [home / Path(part.strip()).expanduser() for part in cells.pop("source").split(";")]
    values = {name: _option(name, text, home) for name, text in cells.items()}

    def own(group: Any) -> dict[str, Any]:
        return {field.name: values[field.name] for field in fields(group) if field.name in values}

    running = replace(running, **own(RunOptions), overwrite=True, jobs=1)
    return Job(
        sources,
        ReadOptions(**own(ReadOptions)),
        ResponseOptions(**own(ResponseOptions)),
        GroupOptions(**own(GroupOptions)),
        running,
    )


def _option(name: str, text: str, home: Path) -> Any:
    """Read a cell as the command line would read the option."""
    tokens = [
        re.sub(r"^(\d+)\.0+$", r"\1", text) if name in ("period", "seed", "permutations") else text
    ]
    if tuple[float, float] in get_args(_TYPES[name]):
        tokens = re.split(r"[;,]?\s+|;" if re.search(r"[\s;]", text) else ",", text.strip("()[]"))
        tokens = [token.replace(",", ".") for token in tokens]
    elif name == "where":
        tokens = text.split(";")
    try:
        value = convert(_TYPES[name], tokens)
    except (CycloptsError, ValueError) as error:
        raise InputError(
            f'Column "{name}" holds "{text}", which is no value of --{name.replace("_", "-")}. '
            "Write it as on the command line."
        ) from error
    return home / value.expanduser() if isinstance(value, Path) else value
