"""Frozen, typed settings whose mistakes read as one sentence."""

from typing import Annotated, Any, Never

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from regretless.errors import InputError, listing


def _exponent(value: Any) -> Any:
    return float(value) if isinstance(value, str) and "e" in value.lower() else value


#: An integer that a spec may also spell as 1e3.
Whole = Annotated[int, BeforeValidator(_exponent)]


class Settings(BaseModel):
    """Base of every group of settings. Declare each one as an annotated class attribute."""

    # A command uses few of the classes, so each builds its validator on first use.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, *unnamed: Never, **settings: Any) -> None:
        if unnamed:
            names = listing(type(self).model_fields, most=20) or "none"
            raise InputError(
                f"Give the settings of {type(self).__name__} by name. It has: {names}."
            )
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(self._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        # A union reports one fault per member; the one that got past the type check is the cause.
        fault = min(error.errors(), key=lambda each: each["type"].endswith("_type"))
        if not fault["loc"]:
            return f"{cls.__name__}: {fault['ctx']['error']}"
        key = fault["loc"][0]
        if fault["type"] == "extra_forbidden":
            known = listing(cls.model_fields, most=20) or "none"
            return f"{cls.__name__} has no setting {key!r}. Its settings: {known}."
        if fault["type"] == "missing":
            return f"{cls.__name__} needs the setting {key!r}."
        return f"{cls.__name__}: {key} cannot be {fault['input']!r:.80}. {fault['msg']}."
