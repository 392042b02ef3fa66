"""Serialization of class labels that are neither JSON nor NumPy values, such as the intervals of `pd.cut`."""

import datetime
import zoneinfo
from collections.abc import Callable
from decimal import Decimal
from typing import Any


def encode_label(label: Any) -> list[Any] | None:
    """Return the name of the label's type and its constructor arguments, or None for an unsupported type."""
    import pandas as pd

    match label:
        case Decimal():
            return ["decimal", str(label)]
        case pd.Interval():
            return ["interval", label.left, label.right, label.closed]
        case pd.Period():
            return ["period", label.ordinal, label.freqstr]
        case pd.Timestamp():
            return ["timestamp", label.isoformat(), _get_zone_key(label)]
        case pd.Timedelta():
            return ["pandas_timedelta", label.to_timedelta64()]
        case datetime.datetime():
            return ["datetime", label.isoformat(), _get_zone_key(label)]
        case datetime.timedelta():
            return ["timedelta", label.days, label.seconds, label.microseconds]
        case datetime.time():
            return ["time", label.isoformat()]
    return None


def decode_label(encoded: list[Any]) -> Any:
    """Return the label that `encode_label` described.

    Raises
    ------
    ValueError, TypeError, LookupError, ArithmeticError
        If `encoded` describes no label.
    """
    import pandas as pd

    constructors: dict[str, Callable[..., Any]] = {
        "decimal": Decimal,
        "interval": pd.Interval,
        "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
        "timestamp": lambda text, zone_key: _convert_zone(pd.Timestamp(text), zone_key),
        "pandas_timedelta": pd.Timedelta,
        "datetime": lambda text, zone_key: _convert_zone(datetime.datetime.fromisoformat(text), zone_key),
        "timedelta": datetime.timedelta,
        "time": datetime.time.fromisoformat,
    }
    type_name, *arguments = encoded
    return constructors[type_name](*arguments)


def _get_zone_key(timestamp: datetime.datetime) -> str | None:
    """Return the IANA name of the time zone, or None for a fixed offset or no time zone."""
    return getattr(timestamp.tzinfo, "key", None)


def _convert_zone(timestamp: datetime.datetime, zone_key: str | None) -> datetime.datetime:
    return timestamp if zone_key is None else timestamp.astimezone(zoneinfo.ZoneInfo(zone_key))
