"""The tokens that represent a missing value."""

_SPREADSHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!"),
    *("#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!", "#EXTERNAL!", "#TIMEOUT!"),
    *("#GETTING_DATA", "#ERROR!", "#N/A N/A", "#NA"),  # Data connections, Google Sheets, Bloomberg's add-in
    *(f"Err:{code}" for code in range(501, 541)),  # LibreOffice
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#ÜBERLAUF!", "#KALK!"),  # German
    *("#VALEUR!", "#NOM?", "#NOMBRE!", "#NUL!"),  # French
    *("#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!", "#¿NOMBRE?", "#¡NUM!", "#VALOR!", "#VALORE!"),  # Others
)
CATEGORICAL_NA_VALUES = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", *_SPREADSHEET_ERRORS}
)
# These are valid categories, so they are missing values only in a numeric column.
_NA_WORDS = {"None", "none", "na", "Na", "n.a.", "N.A.", "NAN", "Null", "missing"}
_NA_SYMBOLS = {"-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "\u2026"}
NUMERIC_NA_VALUES = CATEGORICAL_NA_VALUES | _NA_WORDS | _NA_SYMBOLS
