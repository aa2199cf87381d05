"""What a run's workspace allows. The harness asks Requal for it, and the checker holds Requal to it."""

from typing import NamedTuple


class Limit(NamedTuple):
    max: int
    per_seconds: int


# A payment is allowed up to SMALL, needs one approver up to LARGE, and two of FINANCE above.
SMALL, LARGE = 50, 90
FINANCE = ("ana", "ben")
SMALL_SUM = Limit(100, 10)
"""Past it, a small payment needs an approver."""
LARGE_COUNT = Limit(1, 4)
"""Past it, a large payment is refused."""

CAPACITY = {"narrow": 2}
RATE = {"paced": Limit(2, 3)}
