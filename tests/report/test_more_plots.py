import numpy as np
import pytest
from matplotlib.figure import Figure

import spikeassay as sa

D = "direction"


@pytest.fixture(scope="module")
def binned():
    made = sa.simulate.grating_experiment(areas={"V1": (4, 1), "LM": (3, 1)}, n_repeats=12)
    return sa.align(made.spikes, made.trials.assign(half=np.arange(96) % 2), bin=0.1)


def draw(plot, *arguments, **options):
    ax = plot(*arguments, ax=Figure().add_subplot(), **options)
    ax.figure.draw_without_rendering()
    return ax


def shows(ax, values):
    lines = [np.asarray(line.get_ydata(), float) for line in ax.lines]
    return any(y.shape == np.shape(values) and np.allclose(y, values) for y in lines)


def test_decoding_figures_show_their_tables(binned):
    course = sa.decoding.time_course(binned, D, n_repeats=1)
    assert shows(draw(sa.report.plot_decoding_over_time, course), 100 * course.accuracy)
    curves = sa.decoding.group_curves(binned, D, group="area", permutations=0)
    assert shows(draw(sa.report.plot_size_curve, curves), 100 * curves["LM"].table.accuracy)
    curve = sa.decoding.separation_curve(binned, D)
    assert shows(draw(sa.report.plot_separation, curve), curve.table.d2)
    matrix = sa.decoding.time_matrix(binned, D, n_repeats=1)
    np.testing.assert_allclose(
        draw(sa.report.plot_generalisation, matrix).images[0].get_array(), 100 * matrix
    )
    table = sa.decoding.across(binned, D, column="half", permutations=0)
    np.testing.assert_allclose(
        draw(sa.report.plot_generalisation, table).images[0].get_array().ravel(),
        100 * table.accuracy,
    )


def test_information_and_tuning_figures_show_their_tables(binned):
    course = sa.information.time_course(binned, D)
    assert shows(
        draw(sa.report.plot_time_course, course, 2), course.bins.query("unit == 2").info_bits
    )
    groups = sa.information.joint(binned, D)
    assert draw(sa.report.plot_synergy, groups).get_ylim()[1] >= groups.joint_bits.max()
    study = sa.tuning.robustness("osi", n_cells=50)
    assert shows(draw(sa.report.plot_robustness, study), study.table["true"])
    fits = sa.tuning.fit(binned, D, period=360, n_resamples=0)
    ax = draw(sa.report.plot_tuning, sa.tuning.condition_means(binned, D), 1, fits=fits)
    assert shows(ax, fits.curves(np.linspace(0, 360, 181)).loc[1])


def test_observer_figures_show_their_tables():
    result = sa.observer.compare(sa.simulate.xor_cell(400, 6), "differ")
    assert shows(draw(sa.report.plot_filter, result, "xor"), result.filters.weight)
    assert draw(sa.report.plot_observers, result).get_ylim()[1] > 100 * result.table.ideal.max()
    assert [
        text.get_text() for text in draw(sa.report.plot_cube, result, "xor").get_legend().texts
    ] == ["yes", "no"]
    with pytest.raises(sa.InputError, match="no unit 5"):
        sa.report.plot_cube(result, 5)
