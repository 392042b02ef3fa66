"""Infer the type of a single cell. The patterns are valid in both Python's `re` and Arrow's RE2."""

import re
from enum import Enum, auto

from boundnet.preprocessing.missing_values import NUMERIC_NA_VALUES

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|EUR|USD|GBP|CHF)"
# Other letters count as a unit only after a space, so that categories such as 1a and 2nd stay strings.
UNIT = r"(?:%|°[CF]?|[kmµ]?g|[kcmµn]m|m[ls]|lbs?|kWh?|km/h|mph|[kM]?Hz| [A-Za-zµμ°Ω][A-Za-z/²³]{0,9})"
_SIGN = "[-+\u2212\u2013]?"
_DIGITS = "(?:[0-9]+(?:[., '\u2019\u00a0\u202f\u2009][0-9]{3}|,[0-9]{2},[0-9]{3})*(?:[.,][0-9]*)?|[.,][0-9]+)"
ACCOUNTING_ZERO = f"{CURRENCY}[ \xa0]*[-\u2013\u2014]|[-\u2013\u2014][ \xa0]*{CURRENCY}"
NUMBER = (
    rf"\(?{_SIGN}(?:{CURRENCY}[ \xa0]*)?\(?{_SIGN}{_DIGITS}(?:[eE]{_SIGN}[0-9]+)?-?"
    rf"(?:[ \xa0{chr(0x202F)}]?(?:{CURRENCY}|{UNIT}))?\)?"
)

MAGNITUDE_EXPONENTS = {
    **dict.fromkeys(["k", "thousand", "tsd"], 3),
    **dict.fromkeys(["m", "mn", "mio", "million"], 6),
    **dict.fromkeys(["b", "bn", "mrd", "billion"], 9),
    **dict.fromkeys(["t", "tn", "trillion"], 12),
}
MAGNITUDE = (
    rf"(?P<number>\(?{_SIGN}(?:{CURRENCY} *)?{_SIGN}{_DIGITS}) ?"
    rf"(?P<suffix>(?i:{'|'.join(MAGNITUDE_EXPONENTS)}))(?P<rest>(?: ?{CURRENCY})?\)?)"
)
PREFIX_EXPONENTS = {"µ": -6, "μ": -6, "m": -3, "c": -2, "": 0, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12}
PREFIXED_UNIT = (
    rf"(?P<number>{_SIGN}{_DIGITS}) ?(?P<prefix>[{''.join(PREFIX_EXPONENTS)}]?)(?P<unit>Wh|Hz|Pa|[gmlLBWV])"
)
DURATION_UNITS = {  # The spellings of each unit, and its length in seconds.
    "weeks": ("w|wks?|weeks?", 604_800),
    "days": ("d|days?", 86_400),
    "hours": ("h|hrs?|hours?", 3600),
    "minutes": ("m|mins?|minutes?", 60),
    "seconds": ("s|secs?|seconds?", 1),
    "milliseconds": ("ms", 0.001),
}
# "2h 50m", "2 hours, 50 minutes", or ISO 8601's "PT2H50M", in which a month has no T before it.
DURATION = "(?i:-?(?:PT)?{})".format(
    "".join(
        rf"(?:(?P<{unit}>[0-9]{{1,12}}(?:[.,][0-9]{{1,9}})?) ?(?:{spellings})[ ,]*)?"
        for unit, (spellings, _) in DURATION_UNITS.items()
    )
)
TOTAL_WORD = (
    r"(?:(?:grand|sub|sous)[- ]?)?"
    r"(?:totals?|totale|totaal|sum|summe|suma|somme|gesamt[a-z]*|zwischensumme|(?:teil)?ergebnis|result"
    r"|合计|合計|小计|小計|итого|итог)"
)

_MONTH = r"(?i:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
TIME_OF_DAY = r"[0-9]{1,2}(?::[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?|\.[0-9]{2}\.[0-9]{2})(?: ?[AaPp][Mm])?"
_ZONE = r"(?: ?(?:Z|[A-Z]{3,4}|[-+][0-9]{2}(?::?[0-9]{2})?))?"
_DAY = (
    r"[12][0-9]{3}[-/.][01]?[0-9][-/.][0-3]?[0-9]"
    r"|[0-3]?[0-9][-/.][0-3]?[0-9][-/.](?:[12][0-9])?[0-9]{2}"
    rf"|(?:[A-Z][a-z]{{2,8}},? )?[0-3]?[0-9]\.?[-/ ]?{_MONTH}[-/ ,]*[0-9]{{2,4}}"
    rf"|(?:[A-Z][a-z]{{2,8}},? )?{_MONTH}[-/ ](?:[0-3]?[0-9],?[-/ ])?[0-9]{{2,4}}"
    r"|[12][0-9]{3}[-/](?:0[1-9]|1[0-2])|[01]?[0-9]/[12][0-9]{3}|[12][0-9]{3}[- ]?Q[1-4]"
    r"|[12][0-9]{7}T[0-9]{6}Z?"
)
_TIME = rf"(?:{_DAY})(?:(?:T|,? +){TIME_OF_DAY}{_ZONE})?|{TIME_OF_DAY}"

COMMENT = re.compile(r"(?:#+|%|//)(?:\s|$)")
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")
_NUMBER_REGEX = re.compile(f"{NUMBER}|{ACCOUNTING_ZERO}")
_TIME_REGEX = re.compile(_TIME)
_SUFFIXED_NUMBER_REGEX = re.compile(
    # Python's engine allows a group name only once.
    re.sub(r"\?P<\w+>", "?:", f"{MAGNITUDE}|{PREFIXED_UNIT}|(?=.*[0-9]){DURATION}")
)


class CellType(Enum):
    """The cell types that distinguish a header from data."""

    EMPTY = auto()
    MISSING = auto()
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()


def is_suffixed_number(cell: str) -> bool:
    """Return whether a trimmed cell such as 640k or "2h 50m" is a number if the rest of its column agrees."""
    return len(cell) <= 60 and _SUFFIXED_NUMBER_REGEX.fullmatch(cell) is not None


def infer_cell_type(cell: str) -> CellType:
    """Return the type of a trimmed `cell`."""
    if cell in NUMERIC_NA_VALUES:
        return CellType.MISSING if cell else CellType.EMPTY
    if len(cell) > 60:
        return CellType.TEXT
    if PLAIN_NUMBER.fullmatch(cell) or _NUMBER_REGEX.fullmatch(cell):
        return CellType.NUMBER
    return CellType.TIME if _TIME_REGEX.fullmatch(cell) else CellType.TEXT
