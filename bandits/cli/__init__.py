"""The ``bandits`` command. It starts without SciPy or cvxpy, which load when work begins."""

import click

from bandits.cli.experiment import next_batch, record, start, status
from bandits.cli.simulating import simulate
from optdesign.cli import shell

__all__ = ["main"]


@click.group(cls=shell.Commands, commands=[simulate, start, next_batch, record, status])
@click.version_option(package_name="optdesign-bandits")
def main() -> None:
    """Find the best arm of a linear bandit: in simulation, or in a real experiment.

    \b
      bandits simulate --example soare
      bandits start trial.json arms.csv --sigma 2 --batch-size 24
      bandits next trial.json
      bandits record trial.json trial-batch-001.csv
      bandits status trial.json

    \b
    Exit status:
      0    done
      1    next: the experiment is over, so no sheet was written
      2    bad input; nothing was changed
      130  interrupted
    """
