"""The kinds of value that the configuration and the policy share."""

from collections.abc import Callable
from datetime import datetime
from fractions import Fraction as Ratio
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WithJsonSchema,
    model_validator,
)

from fairsteer.model.times import parse_date, parse_duration, parse_zone


class Section(BaseModel):
    """A block of a file. A key with nothing after it counts as absent, and `name:` alone as `name: {}`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        validate_default=True,
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}


def written(text: str) -> Any:
    """A default that is written, and shown in the reference, as a person would write it."""
    return Field(default=text)


def _from_text(parse: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(str(value)))


def _fraction(text: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise ValueError("write a percentage from 0% to 100%, with the sign, such as 4%")
    return value


def _weight(text: str) -> float:
    top, _, bottom = text.removesuffix("%").partition("/")
    try:
        value = float(Ratio(int(top), int(bottom))) if bottom else float(top)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ValueError("write a number such as 34, 2.5 or 1/7, with no commas or units") from None
    if not 0 <= value <= 1e15:
        raise ValueError("write a number that is 0 or more, and at most 1e15")
    return value


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple | dict) else [value]


def _names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _shown_as(title: str, *types: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), "format": title})


Duration = Annotated[
    int,
    _from_text(parse_duration),
    PlainSerializer(lambda seconds: f"{seconds}s"),
    _shown_as("duration", "string"),
]
PositiveDuration = Annotated[Duration, Field(gt=0), _shown_as("duration", "string")]
Fraction = Annotated[float, _from_text(_fraction), _shown_as("percentage", "string", "number")]
Weight = Annotated[float, _from_text(_weight), _shown_as("number", "number", "string")]
Weights = Annotated[
    tuple[Weight, ...], BeforeValidator(_one_or_more), _shown_as("number or list", "number", "array")
]
Date = Annotated[datetime, _from_text(parse_date), _shown_as("date", "string")]
ZoneName = Annotated[str, _from_text(lambda name: parse_zone(name).key)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_names), _shown_as("list of names", "array", "string")]
Version = Annotated[int, Field(ge=1, le=1)]
