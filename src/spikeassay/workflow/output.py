"""Writing what a command found: its tables, its report and the record of the run."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from spikeassay.core.errors import require_at_least
from spikeassay.io.results.folder import check_destination, results_folder, write_table
from spikeassay.report.combine import combined
from spikeassay.report.html import render
from spikeassay.report.page import Page
from spikeassay.stats.prepare import Prepared
from spikeassay.workflow.options import OutputOptions
from spikeassay.workflow.sources import Loaded

Tables = dict[str, pd.DataFrame]
Outcome = tuple[Tables, Page]


@dataclass(frozen=True)
class Run:
    """A command with its arguments, checked before any work is done."""

    command: str
    sources: Sequence[Path]
    options: OutputOptions
    settings: Mapping[str, Any]

    @classmethod
    def start(
        cls,
        command: str,
        sources: Sequence[Path],
        options: OutputOptions,
        *groups: Any,
        resumes: bool = False,
    ) -> "Run":
        """Check the destination, and gather the settings from the option dataclasses."""
        settings = {k: v for group in (*groups, options) for k, v in asdict(group).items()}
        require_at_least(1, jobs=options.jobs, permutations=settings.get("permutations"))
        require_at_least(0, seed=settings.get("seed"))
        check_destination(options.out, overwrite=options.overwrite or resumes, inputs=sources)
        return cls(command, sources, options, settings)

    @property
    def command_line(self) -> str:
        """The command that repeats this run. It names files without their folders."""
        words = [
            "spikeassay",
            *self.command.split(),
            *(path.resolve().name for path in self.sources),
        ]
        for name, value in self.settings.items():
            if name in ("jobs", "overwrite") or value is None or value is False:
                continue
            for each in value if isinstance(value, list) else [value]:
                words.append(f"--{name.replace('_', '-')}")
                if each is not True:
                    parts = each if isinstance(each, tuple) else [each]
                    words += [part.name if isinstance(part, Path) else str(part) for part in parts]
        return shlex.join(words)

    def finish(
        self,
        tables: Mapping[str, pd.DataFrame],
        page: Page,
        inputs: Iterable[Path],
        *,
        write_more: Callable[[Path], None] | None = None,
        whole: Sequence[str] = (),
    ) -> Page:
        """Write the results folder, and hand the page back for the terminal.

        `write_more` adds other files; `whole` names those that only make sense together.
        """
        record = {
            "command": self.command,
            "settings": {"sources": list(self.sources), **self.settings},
            "findings": list(page.findings),
            "notes": list(page.notes),
            "text_columns": {
                name: list(table.select_dtypes("str")) for name, table in tables.items()
            },
        }
        with results_folder(self.options.out, record, inputs=inputs, whole=whole) as folder:
            if write_more:
                write_more(folder)
            for name, table in tables.items():
                write_table(table, folder / f"{name}.csv")
            (folder / "report.html").write_text(render(page), encoding="utf-8")
        return page

    def finish_each(
        self, recordings: Sequence[Loaded], analyse: Callable[[Loaded], Outcome]
    ) -> Page:
        """Analyse each recording by itself, and write them all to one folder."""
        outcomes = {recording.name: analyse(recording) for recording in recordings}
        page = combined({name: page for name, (_, page) in outcomes.items()})
        tables = stacked({name: tables for name, (tables, _) in outcomes.items()})
        inputs = [path for recording in recordings for path in recording.files]
        return self.finish(tables, replace(page, command=self.command_line), inputs)


def with_unit_columns(results: pd.DataFrame, data: Prepared) -> pd.DataFrame:
    """Add the source's unit columns to a table by unit, under other names where they clash."""
    return results.join(data.units.rename(columns={name: f"{name}_source" for name in results}))


def stacked(by_recording: Mapping[str, Tables]) -> Tables:
    """Join the recordings' tables; if there are several, a first column says whose row it is."""
    if len(by_recording) == 1:
        return next(iter(by_recording.values()))
    names = dict.fromkeys(name for tables in by_recording.values() for name in tables)
    return {
        name: pd.concat(
            {owner: tables[name] for owner, tables in by_recording.items() if name in tables},
            names=["recording"],
        ).reset_index("recording")
        for name in names
    }


def gathered(notes: Mapping[str, Iterable[str]]) -> list[str]:
    """List the recordings' notes, each once; if there are several, each says whose it is."""
    return [
        f"{name}: {note}" if len(notes) > 1 else note
        for name, own in notes.items()
        for note in dict.fromkeys(own)
    ]
