"""A deadline."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clock:
    """Counts down from ``limit`` seconds."""

    limit: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def left(self) -> float:
        return self.limit - (time.monotonic() - self.start)

    @property
    def is_out(self) -> bool:
        return self.left <= 0
