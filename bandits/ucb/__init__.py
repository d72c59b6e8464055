"""Upper confidence bounds for regret: one policy over two ridge estimators."""

from bandits.ucb.policy import UCB, KernelUCB, LinUCB

__all__ = ["UCB", "KernelUCB", "LinUCB"]
