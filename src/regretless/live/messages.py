"""What callers send and get back, checked alike for Python and for HTTP."""

import math
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar
from uuid import UUID

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    PlainValidator,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)
from pydantic.dataclasses import dataclass
from pydantic_core import CoreSchema, PydanticSerializationError, core_schema, to_json

from regretless.bandits import checks
from regretless.errors import InputError
from regretless.limits import (
    LARGEST_CONTEXT,
    LARGEST_REWARD,
    LONGEST_NAME,
    MOST_FEATURES,
    MOST_IN_A_BATCH,
    MOST_LIVE_ARMS,
)
from regretless.live.plan import Arm
from regretless.tables.cells import too_large
from regretless.tables.contexts import check_width, flattened, plain_context

Message = TypeVar("Message")
Status = Literal["counted", "extra", "late"]
_CLOSED = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Context(NamedTuple):
    """A context with its nested names joined by dots. A vector's names are its positions."""

    features: dict[str, Any]
    text: str  # as JSON
    width: int  # 0 unless it came as a vector


def _context(given: Any) -> Context | None:
    if given is None:
        return None
    whole = given if type(given) is dict else plain_context(given)
    check_width(len(whole))
    if type(whole) is dict and all(map(_is_plain, whole.keys(), whole.values())):
        features = whole
    else:
        pairs = list(islice(flattened(whole, "", 0), MOST_FEATURES + 1))
        check_width(len(pairs))
        features = {name: _feature(name, value) for name, value in pairs}
    try:
        text = to_json(features).decode()
    except PydanticSerializationError:
        raise InputError("it holds text that is not valid Unicode") from None
    if len(text) > LARGEST_CONTEXT:
        raise InputError(f"it has {len(text):,} characters; the limit is {LARGEST_CONTEXT:,}")
    width = 0 if isinstance(whole, Mapping) else len(features)
    return Context(features, text, width) if features else None


def _is_plain(name: Any, value: Any) -> bool:
    kind = type(value)
    number = (kind is float or kind is int or kind is bool) and abs(value) < LARGEST_REWARD
    return (number or kind is str or value is None) and type(name) is str


def _feature(name: str, value: Any) -> Any:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.timedelta64) or not isinstance(value, Real | Decimal):
        return str(value)
    number = int(value) if isinstance(value, Integral) else float(value)
    if abs(number) >= LARGEST_REWARD:
        raise too_large(name, value)
    return None if math.isnan(number) else number


def _among(given: Any) -> tuple[Arm, ...] | None:
    if given is None:
        return None
    arms = checks.listed("it", given, MOST_LIVE_ARMS + 1)
    if not 1 <= len(arms) <= MOST_LIVE_ARMS or not all(isinstance(x, Arm | Real) for x in arms):
        raise InputError(f"it is a list of 1 to {MOST_LIVE_ARMS:,} arms")
    return tuple(dict.fromkeys(arms))  # Menus are kept by this, so repeats would take memory.


def _key_schema(kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """From Python a key may also be a UUID or one of NumPy's integers. JSON pays nothing for it."""
    text = handler(kind)
    spelled = core_schema.no_info_before_validator_function(
        lambda key: str(key) if isinstance(key, UUID | np.integer) else key, text
    )
    return core_schema.json_or_python_schema(text, spelled)


Key = Annotated[
    str,
    StringConstraints(min_length=1, max_length=LONGEST_NAME, pattern=r"^[^\x00]*$"),
    GetPydanticSchema(_key_schema),
]
_Context = Annotated[
    Context | None, PlainValidator(_context), WithJsonSchema({"type": ["object", "array", "null"]})
]
_Among = Annotated[
    tuple[Arm, ...] | None, PlainValidator(_among), WithJsonSchema({"type": ["array", "null"]})
]
_Amount = Annotated[float, PlainValidator(checks.reward), WithJsonSchema({"type": "number"})]


@dataclass(slots=True, config=_CLOSED)
class Ask:
    """A request for a decision."""

    id: Annotated[Key | None, Field(description="Repeating it gives the same decision.")] = None
    unit: Annotated[Key | None, Field(description="A visitor, who keeps its arm.")] = None
    context: Annotated[_Context, Field(description="What is known now.")] = None
    among: Annotated[_Among, Field(description="The arms that are possible now.")] = None


@dataclass(slots=True, config=_CLOSED)
class Report:
    """A reward for a decision."""

    id: Annotated[Key, Field(description="The decision's.")]
    reward: _Amount
    event: Annotated[Key | None, Field(description="Tells a second reward from a retry.")] = None


class Decision(NamedTuple):
    """The arm to show, the probability with which it was drawn, and the id to reward."""

    id: str
    arm: Arm
    probability: float


class Prefetch(NamedTuple):
    """The arm that a unit would be shown. It has an id only if it has been shown."""

    id: str | None
    arm: Arm
    probability: float


class Receipt(NamedTuple):
    """A stored reward is `counted`, `extra` (not the first, where that is kept) or `late`."""

    status: Status
    repeated: bool


class Reader(Generic[Message]):
    """Checks one kind of message, and words its faults."""

    def __init__(self, kind: Any) -> None:
        self.adapter: TypeAdapter[Message] = TypeAdapter(kind)

    def python(self, given: Any) -> Message:
        try:
            return self.adapter.validator.validate_python(given)  # type: ignore[no-any-return]
        except ValidationError as error:
            raise _explained(error) from None

    def json(self, body: bytes) -> Message:
        try:
            return self.adapter.validator.validate_json(body)  # type: ignore[no-any-return]
        except ValidationError as error:
            raise _explained(error) from None


def _explained(error: ValidationError) -> InputError:
    fault = error.errors(include_url=False)[0]
    where = "".join(f"At index {part}: " for part in fault["loc"] if isinstance(part, int))
    field = next((repr(part) for part in fault["loc"] if isinstance(part, str)), "the request")
    cause = {
        "unexpected_keyword_argument": "there is no such field",
        "missing": "it is missing",
        "dataclass_type": "it must be an object with named fields",
        "string_pattern_mismatch": "it cannot hold a null character",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, ").removesuffix("."))
    return InputError(f"{where}In {field:.80}: {cause}.")


_BATCH = Field(max_length=MOST_IN_A_BATCH, fail_fast=True)
ASK, ASKS = Reader[Ask](Ask), Reader[list[Ask]](Annotated[list[Ask], _BATCH])
REPORT, REPORTS = Reader[Report](Report), Reader[list[Report]](Annotated[list[Report], _BATCH])
