"""``spikeassay indices``: an index for each pair of counts, compared between groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay import tuning
from spikeassay.commands.indices import IndexOptions
from spikeassay.commands.indices.page import indices_page
from spikeassay.commands.shared.options import OptionalOutput
from spikeassay.commands.shared.run import start
from spikeassay.commands.shared.terminal import Report
from spikeassay.core.errors import InputError
from spikeassay.core.labels import code_labels
from spikeassay.core.results import Tables
from spikeassay.core.wording import counted, listed
from spikeassay.io.tables.count_pairs import read_count_pairs
from spikeassay.report.figures.indices import indices_panel, save_figure
from spikeassay.stats.design import MIN_TRIALS


def indices(
    paths: Sequence[Path], options: IndexOptions, output: OptionalOutput
) -> tuple[Tables, Report]:
    """Return the tables and the report; with `output`, also write a results folder."""
    with start("indices", paths, output, options) as run:
        pairs = read_count_pairs(paths, columns=options.columns, group=options.group)
        rows, names = pairs.rows, options.names or pairs.names
        if names[0] == names[1]:
            raise InputError(
                f'Both counts are called "{names[0]}". Give --names two different words.'
            )
        index = tuning.count_index(rows["a"], rows["b"], kind=options.index, names=names)
        coded = code_labels(rows["group"], name="group")
        rows["group"] = pd.Series(coded.conditions, dtype=object).reindex(coded.codes).to_numpy()
        groups = tuning.group_means(index, rows["group"], rng=options.seed)
        if not groups["n"].sum():
            raise InputError(
                f"No row of {listed(paths)} has both a group and an index. Check them."
            )
        notes = [*pairs.notes, *index.attrs["notes"], *coded.notes, *_group_notes(rows, groups)]
        tables: Tables = {}
        if len(enough := groups.index[groups["n"] >= MIN_TRIALS]) > 1:
            used = rows["group"].isin(enough) & index.notna()
            tables, mean_ranks = _tests(index[used], rows["group"][used], options)
            groups["mean_rank"] = pd.Series(mean_ranks, enough)
        # A count that is called "line" or "group" must not replace those columns.
        counts = {
            key: f"{name}_count" if name in ("file", "line", "group") else name
            for key, name in zip("ab", names, strict=True)
        }
        each_row = pd.concat([rows.rename(columns=counts), index], axis=1)
        tables = {"indices": each_row, "groups": groups.reset_index(), **tables}
        panel = indices_panel(index, rows["group"], groups)
        page = indices_page(tables, panel, kind=options.index, names=names, notes=notes)
        return tables, run.finish(
            tables, page, paths, write_more=lambda folder: save_figure(panel, folder / "figure.svg")
        )


def _group_notes(rows: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    notes = []
    if unlabelled := rows["group"].isna().sum():
        notes.append(f"Left out {counted(unlabelled, 'row')} with no group.")
    few = groups["n"] < MIN_TRIALS
    if few.any():
        notes.append(f"Too few rows for an interval or a test: {listed(groups.index[few])}.")
    if (flat := groups["mean_low"].isna() & ~few).any():
        notes.append(
            f"No interval for {listed(groups.index[flat])}: the values are all equal, or one is "
            "infinite."
        )
    if np.count_nonzero(~few) < 2:
        notes.append("A test needs two groups: give a file for each, or a column with --group.")
    return notes


def _tests(
    index: pd.Series, groups: pd.Series, options: IndexOptions
) -> tuple[Tables, list[float]]:
    """The ``tests`` table, the ``pairs`` table of three or more groups, and the mean ranks."""
    permutations, seed = options.permutations, options.seed
    whole = tuning.rank_test(index, groups, permutations=permutations, rng=seed).iloc[0]
    drawn = whole["n_permutations"]
    source = counted(drawn, "permutation") if drawn else "chi-square"
    tests = [("Kruskal-Wallis", whole["kruskal_H"], whole["p_value"], source, whole["effect_size"])]
    tables = {}
    if whole["df"] == 1:
        two = tuning.mann_whitney(index, groups, permutations=permutations, rng=seed).iloc[0]
        tests.append(("Mann-Whitney", two["U"], two["p_value"], source, two["auc"]))
        tests.append(("Welch's t-test", two["t"], two["t_p"], "t distribution", np.nan))
    else:
        pairs = tuning.dunn(index, groups).drop(columns="unit")
        tables["pairs"] = pairs.rename(columns=lambda name: name.replace("condition", "group"))
    tests.append(("ANOVA", whole["anova_F"], whole["anova_p"], "F distribution", np.nan))
    table = pd.DataFrame(tests, columns=["test", "statistic", "p_value", "p_from", "effect_size"])
    return {"tests": table, **tables}, whole.filter(like="mean_rank_").tolist()
