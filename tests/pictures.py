"""Read back what a picture holds."""

import matplotlib.pyplot as plt
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def figures():
    """Draw with no screen, and render whatever a test leaves open, so that drawing faults show."""
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")


def marked(ax, marker):
    """The points drawn with this marker."""
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() == marker])


def discs(ax):
    """The centres and areas of the discs that show weights."""
    (drawn,) = [dots for dots in ax.collections if dots.get_zorder() == 4]
    return np.asarray(drawn.get_offsets()), drawn.get_sizes()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]
