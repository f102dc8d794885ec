import pytest

from spikeassay.commands.main import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder; return what it printed, checking its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        status = main(
            [part for w in words for part in (w.split() if isinstance(w, str) else [str(w)])]
        )
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        return err if fails else out

    return run
