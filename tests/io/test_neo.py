"""Acquisition systems' files, packed here byte by byte, since Neo cannot write them."""

import sys
from struct import pack

import numpy as np
import pytest

import spikeassay as sa

pytest.importorskip("neo")

# Seconds and the unit's number, on one channel; seconds and the stimulus's code.
SPIKES = [(1.1, 1), (1.2, 1), (1.3, 2), (2.1, 2), (2.2, 0), (3.1, 1), (4.1, 2), (4.9, 2)]
EVENTS = [(1.0, 7), (2.0, 9), (3.0, 7), (4.0, 9)]
COUNTS = [[2, 1], [0, 1], [1, 0], [0, 1]]
IN_ORDER = sorted([(t, True, n) for t, n in SPIKES] + [(t, False, n) for t, n in EVENTS])


def write_plx(folder, rate=40_000):
    header = pack(
        "<4si128s14id", b"PLEX", 106, b"", rate, 1, 1, 0, 0, 0, 2020, 1, 1, 0, 0, 0, 0, rate, 0
    )
    header += pack("<4B3H", 1, 1, 12, 12, 3000, 5000, 1000)
    channel = pack("<32s32s5i", b"sig001", b"sig001", 1, 0, 1, 0, 1).ljust(1020, b"\0")
    strobed = pack("<32si", b"Strobed", 257).ljust(296, b"\0")
    blocks = (
        pack("<HHI4H", 1 if is_spike else 4, 0, round(t * rate), 1 if is_spike else 257, n, 0, 0)
        for t, is_spike, n in IN_ORDER
    )
    (path := folder / "a.plx").write_bytes(
        b"".join([header.ljust(7504, b"\0"), channel, strobed, *blocks])
    )
    return path


def write_nex(folder, rate=25_000):
    def ticks(times):
        return np.rint(np.array(times) * rate).astype("<i4").tobytes()

    first, second = ([t for t, n in SPIKES if n == unit] for unit in (1, 2))
    codes = b"code".ljust(64, b"\0") + b"".join(b"%d\0" % code for _, code in EVENTS)
    variables = [
        (0, b"sig001a", len(first), ticks(first)),
        (0, b"sig001b", len(second), ticks(second)),
        (3, b"sig001a_wf", len(first), ticks(first)),
        (2, b"AllFile", 1, ticks([0, 5])),
        (6, b"Strobed", len(EVENTS), ticks([t for t, _ in EVENTS]) + codes),
    ]
    content = pack("<4si256sd3i", b"NEX1", 104, b"", rate, 0, 5 * rate, 5).ljust(544, b"\0")
    offset = 544 + 208 * len(variables)
    for kind, name, n, data in variables:
        content += pack("<2i64s2i48x3i68x", kind, 100, name, offset, n, 0, 1, 2)
        offset += len(data)
    (path := folder / "a.nex").write_bytes(content + b"".join(data for *_, data in variables))
    return path


def write_blackrock(folder, packets=IN_ORDER, rate=30_000):
    date = (2020, 1, 3, 1, 0, 0, 0, 0)
    header = pack("<8s2BH4I8H288xI", b"NEURALEV", 2, 3, 1, 368, 104, rate, rate, *date, 1)
    header += pack("<8sH2B2H2h2BH8x", b"NEUEVWAV", 1, 1, 1, 250, 0, 0, 0, 2, 2, 48)
    body = (
        pack("<IHBx96x", round(t * rate), 1, n)
        if is_spike
        else pack("<IHBxH94x", round(t * rate), 0, 1, n)
        for t, is_spike, n in packets
    )
    (path := folder / "a.nev").write_bytes(header + b"".join(body))
    return path


def write_neuralynx(folder):
    def write(name, records, *settings):
        lines = [
            "######## Neuralynx Data File Header",
            "## Time Opened (m/d/y): 1/1/2020  (h:m:s.ms) 10:00:00.000",
            "-CheetahRev 5.6.3",
            f"-AcqEntName {name[:-4]}",
            *settings,
        ]
        (folder / name).write_bytes(
            "\r\n".join(lines).encode().ljust(2**14, b"\0") + b"".join(records)
        )

    wires = ("-ADChannel 0 1 2 3", "-ADBitVolts 1e-8 1e-8 1e-8 1e-8", "-SamplingFrequency 32000")
    write("TT1.ntt", (pack("<Q2I288x", round(t * 1e6), 0, n) for t, n in SPIKES), *wires)
    write("TT2.ntt", [], *wires)
    write(
        "Events.nev", (pack("<6xQ2h38x128s", round(t * 1e6), 11, n, b"%d" % n) for t, n in EVENTS)
    )
    return folder


WRITERS = [write_plx, write_nex, write_blackrock, write_neuralynx]


@pytest.mark.parametrize(
    ("write", "units", "rate", "intervals"),
    [
        (write_plx, ["ch1:1", "ch1:2"], 40_000, None),
        (write_nex, ["sig001a", "sig001b"], 25_000, None),
        (write_blackrock, ["ch1:1", "ch1:2"], 30_000, None),
        (write_neuralynx, ["TT1:1", "TT1:2"], None, "events"),
    ],
)
def test_spikes_and_events_are_on_the_files_clock(tmp_path, write, units, rate, intervals):
    recording = sa.read(write(tmp_path), intervals=intervals)
    if write is not write_nex:
        assert "Kept the unsorted spikes of 1 channel" in recording.notes[0]
        recording = sa.select(recording, where="curation!=unsorted")
    assert recording.spikes.units.index.tolist() == units
    assert recording.spikes.sample_rate == rate
    np.testing.assert_allclose(recording.spikes.train(units[1]), [1.3, 2.1, 4.1, 4.9])
    np.testing.assert_allclose(recording.trials[["start_time", "label"]], EVENTS)
    assert sa.align(recording, window=(0, 0.5)).values.tolist() == COUNTS


def test_a_nex_file_gives_its_intervals_and_its_end(tmp_path):
    recording = sa.read(write_nex(tmp_path), intervals="allfile")
    assert sa.align(recording).values.tolist() == [[3, 4]]
    assert sa.align(recording, [4.5], window=(0, 1)).isnull().all()


def test_neuralynx_channels_of_events_are_offered_apart_and_pooled(tmp_path):
    recording = sa.read(write_neuralynx(tmp_path) / "TT1.ntt")
    assert (recording.trials, list(recording.interval_tables)) == (
        None,
        ["events", "ttl_7", "ttl_9"],
    )
    assert recording.interval_tables["events"]["event"].tolist() == ["ttl_7", "ttl_9"] * 2
    assert sa.read(tmp_path / "Events.nev").spikes.times.size == len(SPIKES)


def test_blackrock_noise_is_left_out_and_a_reset_clock_is_refused(tmp_path):
    recording = sa.read(write_blackrock(tmp_path, [(1.0, True, 1), (2.0, True, 255)]))
    assert recording.spikes.units.index.tolist() == ["ch1:1"]
    with pytest.raises(sa.InputError, match="2 segments"):
        sa.read(write_blackrock(tmp_path, IN_ORDER * 2))


@pytest.mark.parametrize("write", WRITERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, write):
    path = write(tmp_path)
    file = path / "TT1.ntt" if path.is_dir() else path
    whole = file.read_bytes()
    # Blackrock states no length, and its whole packets stay valid.
    for size in (100, 350 if write is write_blackrock else len(whole) - 20):
        file.write_bytes(whole[:size])
        with pytest.raises(sa.InputError, match=file.name):
            sa.read(path)


def test_what_cannot_be_read_says_what_to_do(tmp_path, monkeypatch):
    (tmp_path / "a.pl2").touch()
    with pytest.raises(sa.InputError, match=r"Export it as \.plx"):
        sa.read(tmp_path / "a.pl2")
    monkeypatch.setitem(sys.modules, "neo.rawio", None)
    with pytest.raises(sa.InputError, match=r'Plexon.*pip install "spikeassay\[neo\]"'):
        sa.read(write_plx(tmp_path))


def test_a_real_nex_file(real_data):
    recording = sa.read(real_data / "more/CS056P07R-MEME1.nex")
    spikes = recording.spikes
    assert (spikes.n_units, spikes.times.size, spikes.sample_rate) == (71, 63_393, 25_000)
    assert (spikes.times.min(), spikes.times.max()) == pytest.approx((0.11052, 780.62252))
    assert [spikes.train(f"adch_{n}a").size for n in (48, 38, 28)] == [807, 22, 2109]
    assert spikes.n_spikes.all() and recording.trials is None
    assert spikes.observed[0][0, 0] <= 0.11052 < 780.62252 <= spikes.observed[0][0, 1]
