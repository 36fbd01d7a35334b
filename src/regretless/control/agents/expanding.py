"""Soft actor-critic with a model, and how many steps it follows that model for."""

from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from regretless.control.agents.base import Task
from regretless.control.agents.neural import Purpose
from regretless.control.agents.sac import SAC, SACLearner
from regretless.control.agents.settings import ModelBased
from regretless.control.models import trust
from regretless.control.models.bnn import BNN
from regretless.control.spaces import Spaces
from regretless.numerics.arrays import Floats
from regretless.settings import Whole

Auto = Literal["auto"]
_STRETCHES, _PARTICLES = 64, 20


class Expanding(SAC, ModelBased):
    horizon: Any

    @property
    def most_steps(self) -> int:
        return int(self.horizon)

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        propagation = "keep" if isinstance(self.model, BNN) else "redraw"
        return super().defaults(spaces, steps) | {"propagation": propagation}

    def horizon_at(self, step: int) -> int:
        """Where it is not `auto`."""
        return self.most_steps


class Adaptive(Expanding):
    """A `horizon` of `auto` is what `diagnose` would recommend, up to `longest`.

    Before each fit, the model is tried on the transitions since the last one, which it never saw.
    The horizon moves halfway to what those support, since they are few.
    """

    longest: Whole = Field(default=20, ge=1, le=200)

    @property
    def most_steps(self) -> int:
        return self.longest if self.horizon == "auto" else super().most_steps


Own = TypeVar("Own", bound=Expanding)


class ExpandingLearner(SACLearner[Own]):
    def __init__(self, method: Own, task: Task, *, with_model: bool = True) -> None:
        super().__init__(method, task, with_model=with_model)
        self.state["supported"] = np.array(1.0)

    def horizon_at(self, step: int) -> int:
        if self.method.horizon == "auto":
            return min(round(float(self.state["supported"])), self.method.most_steps)
        return self.method.horizon_at(step)

    def refit(self, rows: Floats, step: int) -> None:
        unseen = rows[self.state["trained_on"] :]
        if self.method.horizon == "auto" and 0 < len(unseen) < len(rows):
            random, longest = self.luck(Purpose.TRUST, step), self.method.most_steps
            starts = random.integers(len(unseen), size=_STRETCHES)
            found = trust.rolled_out(self.world, unseen, starts, longest, _PARTICLES, random)
            supported = trust.errors(found, trust.spreads_of(rows, self.spaces)).supported
            self.state["supported"] = np.array((self.state["supported"] + supported) / 2)
            self.figures["horizon"] = self.horizon_at(step)
        super().refit(rows, step)
