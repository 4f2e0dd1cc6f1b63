"""What a yardstick returns."""

import math
from dataclasses import dataclass

# Rescaling by these changes every rounding and nothing else, so that no plain run is exact by luck.
TRIALS = (1.0, 0.9137, 0.7713, 0.6179)


@dataclass(frozen=True)
class Reading:
    """Typical errors, in roundoffs."""

    error: float
    limit: float
    cause: str | None = None


def margin(entries: int, items: int) -> float:
    """How far above the yardstick the worst of some items may lie. Few entries scatter more."""
    return 3 + (7 + math.log(items)) / math.sqrt(entries)
