"""Files survive other commands, concurrent runs, kills and locks; a batch knows its inputs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import spikeassay as sa
from spikeassay.commands.batch import recordings
from spikeassay.commands.shared import run as running
from spikeassay.io.results.destination import claim

ANALYZE = "analyze a.csv --label side --permutations 0 --out"
BATCH = "batch m.csv --permutations 0 --out res"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or symbolic links")


def write_counts(path, n_units, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(1, 9, (40, n_units))).add_prefix("unit_")
    table.assign(side=rng.permutation(40) % 2).to_csv(path, index=False)


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes()
        for p in Path(folder).rglob("*.*")
        if p.is_file() and ".spikeassay-" not in str(p)
    }


def store(out, files, command="test"):
    with claim(Path(out), overwrite=True) as to, to.staged({"command": command}) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def curate(out):
    """Leave a merge's folder as Phy would, and return the sorting's files."""
    with claim(Path(out), overwrite=True) as to, to.staged({"command": "merge"}) as folder:
        sa.io.write_phy(sa.simulate.neurons(3, 10, rng=0), folder)
    np.save(f"{out}/spike_clusters.npy", np.load(f"{out}/spike_clusters.npy").clip(max=1))
    return {name: content for name, content in contents(out).items() if name != "run.json"}


@pytest.fixture(autouse=True)
def study(run, monkeypatch):
    """A batch of one recording, which is analysed in this process."""
    write_counts("a.csv", 3)
    Path("m.csv").write_text("name,source,label\nday1,a.csv,side\n")
    monkeypatch.setattr(recordings, "run_all", in_this_process)


def in_this_process(work, tasks, **_):
    return ((name, work(task)) for name, task in tasks.items())


def test_any_command_keeps_a_curated_sorting_whole(run):
    sorting = curate("m")
    run(ANALYZE, "m --overwrite")
    assert contents("m/kept-1") == sorting
    assert not list(Path("m").glob("*.npy"))


@pytest.mark.parametrize("finished", [False, True])
def test_a_batch_replaces_only_its_own_folders(run, finished):
    if finished:
        run(BATCH)
    sorting = curate("res/day1")
    before = contents("res")
    assert "--overwrite" in run(BATCH, fails=True)
    assert contents("res") == before
    run(BATCH, "--overwrite")
    assert contents("res/day1/kept-1") == sorting


def test_a_batch_of_the_first_release_is_redone_in_place(run):
    run(BATCH)
    for path in Path("res").rglob("run.json"):
        record = json.loads(path.read_text())
        del record["owner"], record["folders"]
        path.write_text(json.dumps(record))
    assert "Skipped" not in run(BATCH)


@pytest.mark.parametrize(
    ("name", "said"), [("units.csv", "is an input"), ("day1/units.csv", "failed: day1")]
)
def test_a_batch_never_moves_an_input(run, name, said):
    Path("res/day1").mkdir(parents=True)
    Path("res", name).write_text("unit,area\nunit_0,V1\nunit_1,V1\nunit_2,LM\n")
    Path("res/m.csv").write_text(
        f"name,source,label,unit_table\nday1,../a.csv,side,\nday2,../a.csv,side,{name}\n"
    )
    before = contents("res")
    assert said in run("batch res/m.csv --permutations 0 --out res --overwrite", fails=True)
    assert before.items() <= contents("res").items()


def test_an_interrupted_batch_resumes_beside_a_file_browsers_litter(run):
    run(BATCH)
    for path in Path("res").glob("*.*"):
        path.unlink()
    Path("res/.DS_Store").write_bytes(b"\0")
    assert "Skipped 1" in run(BATCH)


@posix
def test_a_batch_follows_a_link_that_was_moved(run):
    Path("a.csv").rename("first.csv")
    write_counts("second.csv", 5)
    Path("a.csv").symlink_to("first.csv")
    run(BATCH)
    Path("a.csv").unlink()
    Path("a.csv").symlink_to("second.csv")
    run(BATCH)
    assert len(sa.load("res").units) == 5


def test_a_batch_sees_an_edit_that_keeps_the_size_and_date(run):
    run(BATCH)
    before = Path("a.csv").stat()
    write_counts("a.csv", 3, seed=1)
    os.utime("a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Path("a.csv").stat().st_size == before.st_size
    run(BATCH)
    assert sa.load("res").units.mean_count[0] == pytest.approx(pd.read_csv("a.csv").unit_0.mean())


@pytest.mark.parametrize(
    ("source", "out"), [("phy", "res"), ("phy", "phy/res"), ("res/phy", "res")]
)
def test_a_batch_sees_an_old_file_that_is_new_to_its_source(run, source, out):
    sa.io.write_phy(sa.simulate.neurons(3, 50, rng=0), source)
    pd.DataFrame({"start": range(1, 41), "side": [0, 1, 1, 0] * 10}).to_csv("t.csv", index=False)
    Path("m.csv").write_text(f"name,source,label,trials,window\nday1,{source},side,t.csv,0 1\n")
    command = f"batch m.csv --permutations 0 --overwrite --out {out}"
    run(command)
    assert "Skipped 1" in run(command)
    Path(source, "cluster_group.tsv").write_text("cluster_id\tgroup\n1\tnoise\n")
    os.utime(Path(source, "cluster_group.tsv"), (0, 0))
    run(command)
    assert len(sa.load(out).units) == 2


def test_a_source_replaced_after_it_was_read_is_redone(run, monkeypatch):
    finish = running.Run.finish

    def replace_and_finish(*arguments):
        write_counts("a.csv", 5)
        return finish(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(running.Run, "finish", replace_and_finish)
        run(BATCH)
    assert len(sa.load("res").units) == 3
    assert any("a.csv changed" in note for note in sa.load("res/day1").run["notes"])
    run(BATCH)
    assert len(sa.load("res").units) == 5


@pytest.mark.parametrize("exists", [False, True])
def test_a_second_run_is_refused_and_a_killed_one_is_no_obstacle(run, exists):
    if exists:
        Path("out").mkdir()
    script = """if True:
        from pathlib import Path
        from spikeassay.io.results.destination import claim
        with claim(Path("out"), overwrite=False) as to, to.staged({}) as folder:
            (folder / "units.csv").write_text("half")
            print(flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as first:
        first.stdout.readline()
        assert "Another run" in run(ANALYZE, "out --overwrite", fails=True)
        first.kill()
    run(ANALYZE, "out")
    assert not list(Path().rglob(".spikeassay-*"))


@posix
def test_without_locks_the_later_run_is_still_refused():
    with claim(Path("out"), overwrite=False) as to:
        store("other", {"units.csv": "theirs"})
        Path("other").rename("out")
        with pytest.raises(sa.InputError, match="not empty"), to.staged({"command": "test"}):
            pass
    assert Path("out/units.csv").read_text() == "theirs"


@pytest.mark.parametrize("killed", [False, True])
def test_a_swap_that_stops_at_any_step_leaves_the_old_folder(monkeypatch, killed):
    store("out", {"a.csv": "old", "b.csv": "old", "figures/c.pdf": "old"})
    Path("out/b.csv").write_text("edited")
    before, rename = contents("out"), Path.rename
    new = {"b.csv": "new", "d.csv": "new", "figures/c.pdf": "new"}
    n_moves = 4 + 4  # with run.json each way
    for failing in range(n_moves):

        def locked(source, target, steps=count(), failing=failing):  # noqa: B008
            if next(steps) == failing:
                shutil.copytree("out", "as_killed")
                raise PermissionError(13, "Permission denied", str(source))
            return rename(source, target)

        with monkeypatch.context() as patch, pytest.raises(sa.InputError, match="left as it was"):
            patch.setattr(Path, "rename", locked)
            store("out", new)
        if killed:
            with claim(Path("as_killed"), overwrite=True):
                pass
        assert contents("as_killed" if killed else "out") == before
        assert not Path("out/kept-1").exists()
        shutil.rmtree("as_killed")
    store("out", new)
    assert contents("out/kept-1") == {"b.csv": b"edited"}
    assert contents("out").keys() == {*new, "run.json", "kept-1/b.csv"}


def test_a_file_that_cannot_be_deleted_spoils_neither_this_run_nor_the_next(monkeypatch):
    store("out", {"a.csv": "old", "units.csv": "old"})
    unlink = os.unlink

    def locked(path, **options):
        if Path(path).name == "units.csv":
            raise PermissionError(13, "Permission denied", str(path))
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", locked)
    for text in ("new", "newer"):
        store("out", {"a.csv": text, "units.csv": text})
        assert {Path("out", name).read_text() for name in ("a.csv", "units.csv")} == {text}


@posix
def test_results_have_the_permissions_of_any_new_folder():
    store("out", {})
    Path("plain").mkdir()
    assert Path("out").stat().st_mode == Path("plain").stat().st_mode


@posix
def test_workers_end_when_their_batch_is_killed():
    script = """if True:
        import pathlib, time
        from spikeassay.commands.batch.workers import run_all
        def work(name):
            pathlib.Path(name).touch()
            time.sleep(100)
        list(run_all(work, {"x": "x", "y": "y"}, jobs=2, scheduler=None))
    """
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as batch:
        while not Path("x").exists() and batch.poll() is None:
            time.sleep(0.02)
        children = psutil.Process(batch.pid).children(recursive=True)
        batch.send_signal(signal.SIGKILL)

    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while (alive := list(filter(is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in alive:
        process.kill()
    assert len(children) >= 2 and not alive


def test_train_replaces_nothing_but_a_model(run):
    for name in ("truth", "a", "b"):
        Path("case", name).mkdir(parents=True)
    before = Path("a.csv").read_bytes()
    assert "is no model" in run("train case --out a.csv --overwrite", fails=True)
    assert Path("a.csv").read_bytes() == before


def test_kernels_run_where_numba_can_cache_nothing():
    package = shutil.copytree(
        Path(sa.__file__).parent, "site/spikeassay", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in Path(package).rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    blocked = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(Path("a.csv").absolute())
    )
    script = """if True:
        import spikeassay as sa
        spikes = sa.as_spikes({0: [0.1, 0.2, 1.5]})
        print(sa.align(spikes, [0.0, 1.0], window=(0, 1)).values.ravel())
    """
    environment = os.environ | blocked | {"PYTHONPATH": "site"}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert [float(word) for word in said.strip("[]\n").split()] == [2, 1]
    sources = [
        path for path in Path(package).rglob("*.py") if "cache=True" in path.read_text("utf-8")
    ]
    assert [path.name for path in sources] == ["kernels.py"]
