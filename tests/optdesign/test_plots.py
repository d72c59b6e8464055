import itertools
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import optdesign as od
from optdesign import plots
from tests.pictures import discs, figures, legend, marked  # noqa: F401

SOARE = od.instances.soare(scale=1)
CLOUD = np.random.default_rng(1).normal(size=(30, 2)) @ [[1, 0.5], [0, 0.7]]
GRID = np.linspace(-1, 1, 41)
QUADRATIC = od.features.polynomial(GRID, 2)


def solved(arms, criterion, **options):
    return od.solve(od.Problem(arms, criterion, **options), "newton")


def quadratic_form(points, matrix):
    return np.einsum("ia,ab,ib->i", points, matrix, points)


def test_importing_the_pictures_does_not_import_matplotlib():
    code = "import sys, optdesign.plots, bandits.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(od.MissingExtraError, match="plot"):
        plots.weights([1, 2])


def test_ellipses_side_by_side_are_level_sets_of_the_information_at_one_level():
    problem = od.Problem(SOARE.arms, od.RhoStar(SOARE.theta), prior=np.diag([3, 1]), runs=10)
    designs = {"even": np.ones(3) / 3, "skewed": np.array([0.1, 0.9, 0])}
    levels = []
    for ax, weights in zip(plots.compare(designs, problem), designs.values(), strict=True):
        information = SOARE.arms.T * weights @ SOARE.arms + np.diag([0.3, 0.1])
        levels += list(quadratic_form(ax.patches[0].get_xy(), information))
        assert f"{od.evaluate(problem, weights):.5g}" in ax.get_title()
    assert levels == pytest.approx([levels[0]] * len(levels))


@pytest.mark.parametrize("angle", [0.1, 0.001])
@pytest.mark.parametrize("criterion", [od.RhoStar([1, 0]), od.XY(), od.C([1, -20]), od.D()])
def test_no_label_hides_another_or_leaves_the_figure_on_soares_example(angle, criterion):
    ax = plots.picture(solved(od.instances.soare(angle=angle).arms, criterion))
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in [*ax.texts, ax.title] if text.get_text()]
    assert len(boxes) >= 4
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert np.abs(ax.get_ylim()).max() < 2  # the long direction does not shrink the arms


@pytest.mark.parametrize("direction", [[1, 2], [-3, 0.1], CLOUD[12]])
def test_elfvings_ray_meets_the_hull_at_the_mixture_of_the_marked_corners(direction):
    ax = plots.elfving(solved(CLOUD, od.C(direction)))
    (crossing,), (corners, areas) = marked(ax, "D"), discs(ax)
    assert areas @ corners / areas.sum() == pytest.approx(crossing, abs=1e-6)
    hull = ax.patches[0].get_path()
    assert hull.contains_point(0.999 * crossing)
    assert not hull.contains_point(1.001 * crossing)


@pytest.mark.parametrize("centred", [True, False])
def test_the_smallest_ellipse_holds_every_arm_and_passes_through_the_support(centred):
    design = solved(CLOUD if centred else np.column_stack([np.ones(30), CLOUD]), od.D())
    outline = plots.ellipsoid(design).patches[0].get_path()
    centre = 0 if centred else design.weights @ CLOUD
    assert outline.contains_points(centre + 0.999 * (CLOUD - centre)).all()
    assert not outline.contains_points(centre + 1.001 * (CLOUD - centre)[design.support]).any()


@pytest.mark.parametrize(
    ("criterion", "options", "bound"),
    [
        (od.D(), {}, 3),
        (od.G(), {}, 3),
        (od.A(), {}, 8),
        (od.E(), {}, 5),
        (od.C([0, 1, 0]), {}, 1),  # a singular optimum
        (od.XY(), {}, None),
        (od.I(), {"costs": 2 + GRID}, None),
        (od.G(), {"prior_counts": GRID == 1, "runs": 5}, None),
    ],
)
def test_sensitivity_touches_its_bound_on_the_support_and_nowhere_passes_it(
    criterion, options, bound
):
    ax = plots.sensitivity(solved(QUADRATIC, criterion, **options), GRID)
    level, curve = ax.lines[0].get_ydata()[0], ax.lines[1].get_ydata()
    assert curve.max() == pytest.approx(level, rel=1e-4)
    assert discs(ax)[0][:, 1] == pytest.approx(level, rel=1e-4)
    assert bound is None or level == pytest.approx(bound, rel=1e-6)
    assert "above the bound" not in legend(ax)


def test_sensitivity_of_a_poor_design_is_its_variance_and_passes_the_bound():
    ax = plots.sensitivity(od.Problem(QUADRATIC, od.D()), GRID, np.ones(41))
    variance = quadratic_form(QUADRATIC, np.linalg.inv(QUADRATIC.T @ QUADRATIC / 41))
    assert ax.lines[1].get_ydata() == pytest.approx(variance)
    assert "above the bound" in legend(ax)


def test_sensitivity_in_two_factors_marks_an_excess_only_for_a_poor_design():
    points = np.array(list(itertools.product(range(100, 201, 25), GRID[::10])))
    design = solved(od.features.polynomial(points, 2), od.D())
    ax = plots.picture(design, points=points)
    assert set(map(tuple, discs(ax)[0])) == set(itertools.product([100, 150, 200], [-1, 0, 1]))
    assert not any("above" in entry for entry in legend(ax))
    assert "above" in legend(plots.sensitivity(design, points, np.ones(25)))[-1]


def test_the_simplex_has_the_optimum_and_true_contours():
    ax = plots.simplex(od.Problem(np.eye(3), od.A()))
    assert marked(ax, "*")[0] == pytest.approx([0.5, 12**-0.5], abs=1e-4)
    lines = ax.collections[1]
    for level, path in zip(lines.levels[:4], lines.get_paths(), strict=False):
        third = path.vertices[:, 1] / 0.75**0.5
        second = path.vertices[:, 0] - third / 2
        values = 1 / (1 - second - third) + 1 / second + 1 / third
        assert values == pytest.approx(9 * np.exp(level), rel=0.02)
    assert "not allowed" in legend(plots.simplex(od.Problem(np.eye(3), od.A(), max_weight=0.5)))


def test_caratheodory_crosses_out_all_but_three_arms_in_the_plane():
    ax = plots.caratheodory(CLOUD[:9], np.ones(9))
    assert sorted(marked(ax, "x")[:, 1]) == [1, 2, 3, 4, 5, 6]
    assert (discs(ax)[0][:, 1] == 6).sum() == 3


@pytest.mark.parametrize("count", [1, 5, 20, 1000])
def test_bars_account_for_all_the_weight(count):
    counts = np.arange(1.0, count + 1)
    _, given = plt.subplots()
    ax = plots.weights(counts, ax=given)
    lengths = [bar.get_width() for bar in ax.patches]
    assert ax is given
    assert sum(lengths) == pytest.approx(1)
    assert counts[-1] / counts.sum() == pytest.approx(lengths[min(count, 30) - 1])


@pytest.mark.parametrize(
    ("arms", "criterion", "options", "title"),
    [
        ([[1, 2]], od.XY(), {}, "XY criterion: 0"),
        ([[1, 2], [2, 4]], od.G(), {}, "G criterion: 1"),
        ([[1, 2], [2, 4]], od.C([4, 8]), {}, "2² = 4"),
        ([[0, 0], [0, 0]], od.G(), {"prior": np.eye(2), "runs": 1}, "G criterion: 0"),
        ([[1, 0], [0, 1], ["99/101", "20/101"]], od.RhoStar([1, 0]), {}, "121"),
        (1e-30 * np.eye(2), od.XY(), {}, "XY criterion: 4"),
        ([[1e6, 0], [0, 1]], od.C([1e6, 1]), {}, "2² = 4"),
        ([[1e6, 0], [0, 1]], od.XY(), {}, "XY criterion: 4"),
        (np.eye(2), od.D(), {"costs": [1, 4]}, "D criterion: 4"),
        ([[1], [2]], od.A(), {}, "A criterion: 0.25"),
    ],
)
def test_every_design_has_a_picture(arms, criterion, options, title):
    assert title in plots.picture(solved(arms, criterion, **options)).get_title()


@pytest.mark.parametrize("width", [2, 3])
def test_labels_stay_text(width, tmp_path):
    labels = [r"$\broken{$", "<b>&\x1b[31m", "x" * 500]
    design = solved(np.eye(3, width) + 0.1, od.G())
    with plt.rc_context({"svg.fonttype": "none"}):
        plots.save(plots.compare({"$^$": design}, labels=labels), tmp_path / "picture.svg")
    text = "".join(ElementTree.parse(tmp_path / "picture.svg").getroot().itertext())
    assert all(part in text for part in (r"$\broken{$", "<b>& [31m", "$^$", "x…x"))


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?")]
)
def test_the_same_picture_gives_the_same_file(suffix, start, tmp_path):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        plots.save(plots.weights([1, 2]), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert paths[0].read_bytes().startswith(start)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.plane(solved(np.eye(3), od.G())), "2 dimensions"),
        (lambda: plots.plane(od.Problem(CLOUD, od.G())), "weights"),
        (lambda: plots.plane(CLOUD), "Design or a Problem"),
        (lambda: plots.elfving(solved(CLOUD, od.G())), "C\\(direction\\)"),
        (lambda: plots.ellipsoid(solved(CLOUD, od.A())), "D\\(\\)"),
        (lambda: plots.ellipsoid(solved(CLOUD, od.D(), max_weight=0.1)), "max_weight"),
        (lambda: plots.sensitivity(solved(CLOUD, od.D(), max_weight=0.1)), "max_weight"),
        (lambda: plots.sensitivity(solved(CLOUD, od.D()), GRID), "30 arms"),
        (lambda: plots.sensitivity(od.Problem(np.eye(2), od.D()), weights=[1, 0]), "inf"),
        (lambda: plots.simplex(od.Problem(CLOUD, od.D())), "3 arms"),
        (lambda: plots.caratheodory(QUADRATIC, np.ones(41)), "room"),
        (lambda: plots.weights([1, 2], labels=["a"]), "labels"),
        (lambda: plots.weights([1, 2], ax="left"), "Axes"),
        (lambda: plots.compare({"a": [1, 2]}), "problem"),
        (lambda: plots.check_path("picture.csv"), "png"),
        (lambda: plots.check_path("no/such/folder/picture.png"), "folder"),
    ],
)
def test_a_picture_that_does_not_fit_is_refused(draw, message):
    with pytest.raises(od.InputError, match=message):
        draw()
