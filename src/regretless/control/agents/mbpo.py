"""Model-based policy optimization."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from regretless.control.agents.base import Learner, Task, by_size
from regretless.control.agents.branching import Branching, BranchingLearner
from regretless.control.agents.expanding import Adaptive, Auto
from regretless.control.agents.soft_updates import Reach
from regretless.control.spaces import Spaces
from regretless.settings import Whole


class MBPO(Branching, Adaptive):
    """SAC on short rollouts of the model that branch from real states.

    Janner, Fu, Zhang and Levine (2019). Rollouts grow from `first_horizon` to `horizon` steps over
    the first `horizon_steps` real ones, unless the horizon is `auto`.

    Two things depart from the paper, by default on large tasks only. Small critics blur how an
    action works, which the model knows better, so the actor's gradient first goes through
    `lookahead` steps of the model. And few data are best planned on over few steps (Jiang, Kulesza,
    Singh and Lewis 2015), so `endless_discount` holds while no episode has ever terminated.
    """

    name: ClassVar[str] = "mbpo"

    horizon: Annotated[Whole, Field(ge=1, le=200)] | Auto = 6
    first_horizon: Whole = Field(default=2, ge=1, le=200)
    horizon_steps: Whole = Field(default=1_000, ge=1)
    lookahead: Whole = Field(default=0, ge=0, le=20)
    endless_discount: float | None = Field(default=None, ge=0, le=1)

    @property
    def reach(self) -> Reach:
        return Reach(lookahead=self.lookahead)

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        shared = super().defaults(spaces, steps) | {"horizon_steps": max(steps // 2, 1)}
        updates = -(-shared["updates"] // 3)
        large: dict[str, Any] = {
            "lookahead": 4,
            "updates": updates,
            "imagined": 30 * updates,
            "horizon": 8,
        }
        if spaces.observation.categories:  # No gradient passes through those.
            large = {"horizon": 4}
        elif "discount" not in self.model_fields_set:
            large["endless_discount"] = 1 - min(max(1_600 / steps, 0.01), 0.04)
        return shared | by_size(spaces, {}, {"horizon": 4}, large)

    def discount_for(self, is_endless: bool) -> float:
        is_set = self.endless_discount is not None
        return self.endless_discount if is_endless and is_set else self.discount  # type: ignore[return-value]

    def horizon_at(self, step: int) -> int:
        """
        >>> method = MBPO(first_horizon=1, horizon=5, horizon_steps=100)
        >>> [method.horizon_at(step) for step in (0, 50, 999)]
        [1, 3, 5]
        """
        first = min(self.first_horizon, self.most_steps)
        return round(first + (self.most_steps - first) * min(step / self.horizon_steps, 1))

    def learner(self, task: Task) -> Learner:
        return BranchingLearner(self, task)
