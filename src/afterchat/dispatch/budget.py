"""Sharing a night's money among jobs, so that together they cannot spend more than is left.

Claude Code is told its share. No turn begins unless the share covers the night's average turn. A program that cannot be
told a budget runs alone until one turn's cost is known. It can overspend by what its last turns cost above the average.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from afterchat.harness import presets
from afterchat.schemas.dispatch import Spent

_LEAST_SHARE = 0.01
# Claude Code stops at the budget that it is told, and the other two report no cost.
_CANNOT_OVERSPEND = ("claude", "codex", "gemini")


@dataclass
class Budget:
    most: float
    spent: Spent

    def spent_by(self, run: int | None) -> float:
        return self.spent.by_run.get(str(run), 0)

    def share(self, promised: Iterable[tuple[int | None, float]], takers: int) -> float | None:
        """Give what one more job may spend, or None if that would not pay for a turn.

        `promised` has each running job's run, and what that may spend in all. `takers` may each want a share soon.
        """
        unspent = sum(max(most - self.spent_by(run), 0) for run, most in promised)
        free = round(self.most - (self.spent.cost_usd or 0) - unspent, 6)
        least = max(self.spent.turn_cost, _LEAST_SHARE)
        return max(free / takers, least) if free >= least else None

    def is_blind_to(self, command: str) -> bool:
        """Whether nothing bounds this role's first turn. Several at once could then overspend several times."""
        return not (self.spent.turns or self.spent.turn_cost) and presets.preset_in(command)[0] not in _CANNOT_OVERSPEND
