"""The options that simulations and experiments share."""

import click

delta = click.option(
    "--delta",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The largest probability of a wrong answer.",
)
epsilon = click.option(
    "--epsilon",
    type=click.FloatRange(0),
    default=0.0,
    show_default=True,
    help="Accept any item within this of the best, in the rewards' units.",
)
items = click.option("--items", metavar="FILE", help="What to choose from, if not the arms.")
seed = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="For what is random."
)
