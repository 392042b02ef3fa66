"""The words in a column's name that indicate its role in a split."""

from boundnet.files.tables.names import split_words


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEY_WORDS = _parse_words("""
    id uid uuid guid identifier key code no nr nbr num number ref name serial pseudonym
""")
ENTITY_WORDS = _parse_words("""
    patient subject participant person individual respondent volunteer donor child student pupil employee
    customer cust client user member account household borrower applicant policyholder subscriber visitor
    player athlete driver speaker writer author animal mouse rat cow specimen device machine engine
    vehicle session mrn pid subj usubjid kunde kunden proband paciente cliente usuario paziente
""")
CATEGORY_WORDS = _parse_words("""
    city town village suburb neighborhood neighbourhood district borough county state province region
    country nation continent zone area location place zip zipcode postcode postal market territory type
    category subcategory class kind genre segment sector industry department dept occupation job title
    role brand make manufacturer model color colour size grade level status channel language currency
    species breed variety cuisine age hour weekday day week month year season stadt ort land typ kategorie
    ville pays ciudad pais tipo categoria
""")
# These usually recur in new data, so they are entities only if each has few rows.
RECURRING_WORDS = _parse_words("""
    shop store branch outlet warehouse station plant product item article sku supplier vendor
""")
TIME_WORDS = _parse_words("""
    t time timestep step tick period day week month quarter year
""")
BIRTH_WORDS = _parse_words("""
    birth birthday birthdate born dob
""")


def split_name(name: object) -> list[str]:
    """Split a column name, such as "PatientID", "patientid" or "order_no", into lower-case words."""
    return [part for word in split_words(name) if not word.isdecimal() for part in _split_key_suffix(word)]


def _split_key_suffix(word: str) -> list[str]:
    for suffix in KEY_WORDS:
        stem = word.removesuffix(suffix)
        if stem != word and (stem in ENTITY_WORDS or stem in CATEGORY_WORDS):
            return [stem, suffix]
    return [word]
