"""How a job's memory is divided."""

from dataclasses import dataclass, replace

# In per cent. Tests shrink `waiting` and `kept`, to make a few rows spill.
SHARES: dict[str, float] = {"working": 40, "waiting": 28, "kept": 20, "slack": 12}


@dataclass(frozen=True)
class Budget:
    """A job's memory in bytes, as parts that add up to it."""

    working: int  # Each thread's batch and slab.
    waiting: int  # Rows that wait to be ordered. Reducers share it out as workspaces.
    kept: int  # Ordered slabs.
    slack: int  # For the allocators.

    @classmethod
    def of(cls, memory: int) -> "Budget":
        """Divide a number of bytes."""
        return cls(**divided(memory, SHARES))

    def working_at_most(self, most: int) -> "Budget":
        """Let waiting rows have the working memory that the threads cannot use."""
        spare = max(self.working - most, 0)
        return replace(self, working=self.working - spare, waiting=self.waiting + spare)

    @staticmethod
    def least(working: int) -> float:
        """Return the memory that it takes to have this much to work in."""
        return working * sum(SHARES.values()) / SHARES["working"]


def divided(nbytes: int, shares: dict[str, float]) -> dict[str, int]:
    """Divide bytes in proportion to named shares."""
    whole = sum(shares.values())
    return {name: int(nbytes * share / whole) for name, share in shares.items()}
