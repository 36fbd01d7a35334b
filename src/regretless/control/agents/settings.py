"""The settings that neural agents share."""

from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from regretless.control.agents.base import Method, by_size
from regretless.control.agents.registry import changed
from regretless.control.models.ensemble import Ensemble
from regretless.control.models.gp import GP
from regretless.control.models.imagination import Propagation
from regretless.control.models.registry import AnyModel
from regretless.control.spaces import Spaces
from regretless.settings import Whole

_MATCHED_POINTS = 50  # The closed form's cost grows with their square.


class Neural(Method):
    suits_threads: ClassVar[bool] = True

    random_steps: Whole = Field(default=400, ge=1)  # before anything is learned

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        size = len(spaces.observation) + len(spaces.action)
        return {"random_steps": max(min(110 * size, steps // 8), 20)}


class PolicyBased(Neural):
    width: Whole = Field(default=64, ge=1, le=2_048)
    depth: Whole = Field(default=2, ge=1, le=8)
    batch: Whole = Field(default=128, ge=1, le=4_096)
    learning_rate: float = Field(default=2e-3, gt=0)


class ModelBased(Neural):
    """The model is fitted whenever the data have grown by a fifth, or by `fit_every` steps."""

    takes_gp: ClassVar[bool] = False

    model: AnyModel = Ensemble()
    propagation: Propagation = "keep"
    fit_every: Whole = Field(default=100, ge=1)

    @field_validator("model", mode="before")
    @classmethod
    def _of_its_usual_kind(cls, model: Any) -> Any:
        usual = {"kind": cls.model_fields["model"].default.kind}
        return usual | model if isinstance(model, dict) else model

    @model_validator(mode="after")
    def _suits_its_model(self) -> Self:
        if isinstance(self.model, GP) and not self.takes_gp:
            raise ValueError(
                f"{self.name} cannot use the model gp, which is for pets and pilco. It imagines "
                "too many steps for a Gaussian process."
            )
        return self

    def defaults(self, spaces: Spaces, steps: int) -> dict[str, Any]:
        fit_every = max(by_size(spaces, 100, 250), steps // 200)
        return super().defaults(spaces, steps) | {"fit_every": fit_every}

    def needs(self, spaces: Spaces) -> dict[str, float]:
        return super().needs(spaces) | self.model.needs(spaces)

    def sized(self, spaces: Spaces, steps: int) -> Self:
        method, is_gp = super().sized(spaces, steps), isinstance(self.model, GP)
        if (
            is_gp
            and method.propagation == "moments"
            and "points" not in self.model.model_fields_set
        ):
            return changed(method, {"model": {"points": _MATCHED_POINTS}})
        return method
