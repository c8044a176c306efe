"""The kinds of value that the configuration and the policy share."""

import re
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction as Ratio
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from fairsteer.model.times import parse_date, parse_duration, parse_zone

LONGEST_NAME = 200
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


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

    @field_validator("*", mode="before")
    @classmethod
    def _whole_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Pydantic would read 10.000 as ten."""
        is_whole = cls.model_fields[info.field_name or ""].annotation is int
        if is_whole and isinstance(value, str) and _THOUSANDS.fullmatch(value):
            raise ValueError("write a whole number, with no point or comma")
        return value


def written(text: str) -> Any:
    """A default that is written, and shown in the reference, as a person would write it."""
    return Field(default=text)


def switched(data: Any) -> Any:
    """For a block whose parts are turned on by naming them: in a list, with settings, or with `true`."""
    if isinstance(data, str):
        data = [data]
    if isinstance(data, list) and all(isinstance(name, str) for name in data):
        return {name: {} for name in data}
    if isinstance(data, dict):
        switches = {name: str(value).lower() for name, value in data.items()}
        return {
            name: {} if switches[name] in ("none", "true") else value
            for name, value in data.items()
            if switches[name] != "false"
        }
    return data


def _from_text(parse: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(str(value)))


def parse_fraction(value: Any) -> float:
    if value == "1":
        raise ValueError("this could mean 1% or 100%; write one of those")
    text = str(value)
    try:
        part = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        part = -1
    if not 0 <= part <= 1:
        raise ValueError("write a percentage from 0% to 100%, with the sign, such as 4% or 2.5%")
    return part


def _weight(text: str) -> float:
    top, slash, bottom = text.removesuffix("%").partition("/")
    try:
        value = float(Ratio(int(top), int(bottom))) if slash else float(top)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ValueError("write a number such as 34, 2.5 or 1/7, with no commas or units") from None
    if not 0 <= value <= 1e15:
        raise ValueError("write a number that is 0 or more, and at most 1e15")
    return value


def _no_percentage(value: Any) -> Any:
    """Among relative weights 34% is as good as 34. Elsewhere it is a hundred times too much."""
    if isinstance(value, str) and value.endswith("%"):
        raise ValueError("this is not a percentage; write a plain number, such as 2, 0.5 or 1/7")
    return value


def _no_thousands_point(value: Any) -> Any:
    if isinstance(value, str) and _THOUSANDS.fullmatch(value):
        whole = value.replace(".", "")
        raise ValueError(f"the point could mark thousands; write {whole}, or {value}0 for a fraction")
    return value


def one_or_more(value: Any) -> Any:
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
Fraction = Annotated[float, BeforeValidator(parse_fraction), _shown_as("percentage", "string", "number")]
Weight = Annotated[float, _from_text(_weight), _shown_as("number", "number", "string")]
Factor = Annotated[Weight, BeforeValidator(_no_percentage)]
Amount = Annotated[Factor, BeforeValidator(_no_thousands_point)]
Weights = Annotated[
    tuple[Annotated[Weight, BeforeValidator(_no_thousands_point)], ...],
    BeforeValidator(one_or_more),
    _shown_as("number or list", "number", "string", "array"),
]
Date = Annotated[datetime, _from_text(parse_date), _shown_as("date", "string")]
ZoneName = Annotated[str, _from_text(lambda name: parse_zone(name).key)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
LowerName = Annotated[Name, BeforeValidator(lower)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_names), _shown_as("list of names", "array", "string")]
Phrases = Annotated[
    tuple[Name, ...], BeforeValidator(one_or_more), _shown_as("text or list", "array", "string")
]
"""Names that may hold spaces and commas."""
Years = Annotated[
    tuple[Annotated[int, Field(ge=1900, le=2200)], ...],
    BeforeValidator(_names),
    _shown_as("list of years", "array", "integer", "string"),
]
Version = Annotated[int, Field(ge=1, le=1)]


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("write the whole path, starting with /")
    return path


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
