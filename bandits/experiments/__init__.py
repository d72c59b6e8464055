"""An experiment that lasts for days: a state file, a run sheet for each batch, and a verdict."""

from bandits.experiments.experiment import Experiment, Receipt
from bandits.experiments.sheets import Sheet
from bandits.experiments.status import Status

__all__ = ["Experiment", "Receipt", "Sheet", "Status"]
