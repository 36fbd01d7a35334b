"""Model-based value expansion."""

from typing import Annotated, ClassVar

from pydantic import Field

from regretless.control.agents.base import Learner, Task
from regretless.control.agents.expanding import Adaptive, Auto, ExpandingLearner
from regretless.control.agents.soft_updates import Reach
from regretless.settings import Whole


class MVE(Adaptive):
    """SAC whose critics' targets run `horizon` steps through the model before they bootstrap.

    Feinberg, Wan, Stoica, Jordan, Gonzalez and Levine (2018), with their TD-k trick: the critics
    also learn the imagined steps, at whose ends they are asked. With a horizon of 0 it is `SAC`.
    """

    name: ClassVar[str] = "mve"

    horizon: Annotated[Whole, Field(ge=0, le=20)] | Auto = 3
    longest: Whole = Field(default=6, ge=1, le=20)

    @property
    def reach(self) -> Reach:
        return Reach(expansion=self.most_steps)

    def learner(self, task: Task) -> Learner:
        return ExpandingLearner(self, task, with_model=self.most_steps > 0)
