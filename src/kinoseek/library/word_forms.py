"""The other ways of writing an English word: inflected, spelled as across the Atlantic, or in digits.

The rules also give strings that are no words. Those do no harm, as only what a library holds is searched for.
"""

import functools
import re

from kinoseek.library.terms import STOP_WORDS

_MIN_BASE_LETTERS = 3
_MAX_LETTERS = 30
_TERMS_KEPT = 256
_VOWEL = re.compile("[aeiouy]")
_SHORT_ENDING = re.compile("(?:^|[^aeiou]|qu)[aeiou][^aeiouwxy]$")  # whose consonant may double: stop, travel
_SYLLABLE = re.compile("[aeiouy]+")
# They look like inflections of words that mean something else.
_UNINFLECTED = frozenset(
    """news does goods series species lens physics politics evening morning wedding herring earring pudding ceiling
    during inning outing awning seed feed weed teed wicked crooked naked""".split()  # noqa: SIM905
)
# Forms that are also other common words, such as "saw" and "left", are left out.
_IRREGULAR = """
    man men, woman women, child children, foot feet, tooth teeth, mouse mice, goose geese, person people,
    wife wives, knife knives, wolf wolves, half halves, shelf shelves, thief thieves, calf calves, loaf loaves,
    go goes going went gone, come came, become became, take took taken, give gave given, get got gotten, make made,
    say said, tell told, know knew known, think thought, see seen, find found, run ran, eat ate eaten, sit sat,
    drink drank drunk, sing sang sung, swim swam swum, begin began begun, write wrote written, speak spoke spoken,
    break broke broken, choose chose chosen, drive drove driven, ride rode ridden, fly flew flown, grow grew grown,
    throw threw thrown, draw drew drawn, wear wore worn, buy bought, bring brought, catch caught, teach taught,
    fight fought, sell sold, hold held, stand stood, understand understood, win won, lose lost, pay paid, send sent,
    spend spent, build built, keep kept, sleep slept, meet met, hear heard, feel felt, fall fell fallen, feed fed,
    steal stole stolen, forget forgot forgotten, hide hid hidden, freeze froze frozen, learn learnt, dream dreamt,
    burn burnt, sink sank sunk, shake shook shaken, wake woke woken, show shown, blow blew blown"""
_SPELLINGS = """
    grey gray, programme program, tyre tire, aluminium aluminum, plough plow, mum mom, ok okay, mr mister, dr doctor,
    practise practice, sceptic skeptic, sceptical skeptical, pyjama pajama, moustache mustache, jewellery jewelry,
    aeroplane airplane, doughnut donut, whisky whiskey, mould mold, cosy cozy, kerb curb, judgement judgment,
    ageing aging, manoeuvre maneuver, yoghurt yogurt, artefact artifact, sulphur sulfur, disc disk, foetus fetus,
    fulfil fulfill, enrol enroll, skilful skillful, woollen woolen, cheque check, kilogramme kilogram"""
# Each is a pattern and its replacement. What must come before keeps "four" from "for", and "tire" from "tier".
_SPELLING_RULES = [
    (r"([aeiouy][a-z]*[^aeiou]|avi)our", r"\1or"),
    (r"([aeiouy][a-z]*[^aeiou]|avi)or", r"\1our"),
    (r"(...[iy])s(e|ation|able)", r"\1z\2"),
    (r"(...[iy])z(e|ation|able)", r"\1s\2"),
    (r"([aeiouy][a-z]*t|[aio]m?b)re$", r"\1er"),
    (r"([aeiouy][a-z]*t|[aio]m?b)er$", r"\1re"),
    (r"(...en)ce$", r"\1se"),
    (r"(...en)se$", r"\1ce"),
    (r"(..[al]og)ue$", r"\1"),
    (r"(..[al]og)$", r"\1ue"),
    (r"(..[ae])ll(er|or|ous)$", r"\1l\2"),
    (r"(..[ae])l(er|or|ous)$", r"\1ll\2"),
    (r"ae(?=mi|mo|di|sth|olo|val)", "e"),
    (r"(?<!a)e(?=mi|mo|di|sth|olo|val)", "ae"),
]
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_ORDINALS = "first 1st, second 2nd, third 3rd, fourth 4th, fifth 5th, sixth 6th, seventh 7th, eighth 8th, ninth 9th"


def _families(listing: str) -> dict[str, list[str]]:
    """Each word of a listing, with all the words between the same commas."""
    families = [family.split() for family in listing.split(",")]
    return {word: family for family in families for word in family}


def _numbers_in_words() -> dict[str, str]:
    """From 0 to 100, and 1000."""
    words = list(_UNITS)
    for tens in _TENS:
        words += [tens, *(f"{tens} {unit}" for unit in _UNITS[1:10])]
    return {str(number): word for number, word in enumerate(words)} | {"100": "hundred", "1000": "thousand"}


_IRREGULAR_FAMILIES = _families(_IRREGULAR)
_SPELLING_FAMILIES = _families(f"{_SPELLINGS}, {_ORDINALS}")
_IN_WORDS = _numbers_in_words()
_IN_DIGITS = {words: digits for digits, words in _IN_WORDS.items()}


@functools.lru_cache(_TERMS_KEPT)  # each signal asks about every term of a query
def forms_of(term: str) -> frozenset[str]:
    """A term and its other forms. That of a number may be two words."""
    if term in _IN_WORDS:
        return frozenset([term, _IN_WORDS[term]])
    if term in _IN_DIGITS:
        return frozenset([term, _IN_DIGITS[term]])
    if term in STOP_WORDS or not term.isascii() or len(term) > _MAX_LETTERS:
        return frozenset([term])
    spellings = {spelling for base in _bases(term) for spelling in _spellings(base)}
    return frozenset(form for spelling in spellings for form in _inflections(spelling)) - STOP_WORDS | {term}


def with_digits(terms: list[str]) -> list[str]:
    """A phrase with each number of two words, such as "twenty one", as one term."""
    result: list[str] = []
    for term in terms:
        if result and f"{result[-1]} {term}" in _IN_DIGITS:
            result[-1] = _IN_DIGITS[f"{result[-1]} {term}"]
        else:
            result.append(term)
    return result


def _bases(term: str) -> set[str]:
    """The words that a term may be an inflection of, itself among them."""
    guesses = {term[:-cut] + ending for cut in (1, 2, 3, 4) for ending in ("", "e", "y", "ie")}
    guesses.update(_IRREGULAR_FAMILIES.get(term, [])[:1])
    return {term} | {guess for guess in guesses - STOP_WORDS if term in _inflections(guess)}


def _spellings(word: str) -> set[str]:
    ruled = (re.sub(pattern, replacement, word) for pattern, replacement in _SPELLING_RULES)
    return {word, *ruled, *_SPELLING_FAMILIES.get(word, [])}


def _inflections(base: str) -> set[str]:
    family = _IRREGULAR_FAMILIES.get(base, [])
    forms = set(family) if family[:1] == [base] else set()
    if len(base) >= _MIN_BASE_LETTERS and base.isalpha() and _VOWEL.search(base):
        forms |= (_with_s(base) | _with_ed_and_ing(base)) - _UNINFLECTED
    return forms | {base}


def _with_s(base: str) -> set[str]:
    if re.search("[^aeiou]y$", base):
        return {base[:-1] + "ies", base + "s"}  # the second is the possessive, which has lost its apostrophe
    if base.endswith(("ch", "o")):
        return {base + "es", base + "s"}
    return {base + "es" if base.endswith(("s", "x", "z", "sh")) else base + "s"}


def _with_ed_and_ing(base: str) -> set[str]:
    if re.search("[^aeiou]y$", base):
        return {base[:-1] + "ied", base + "ing"}
    if base.endswith("ie"):
        return {base + "d", base[:-2] + "ying"}
    if base.endswith(("ee", "oe", "ye")):
        return {base + "d", base + "ing"}
    if base.endswith("e"):
        stems = [base[:-1]] if _VOWEL.search(base[:-1]) else []
    elif not _SHORT_ENDING.search(base):
        stems = [base]
    elif len(_SYLLABLE.findall(base)) == 1:
        stems = [base + base[-1]]  # so "hoping" is not from "hop"
    else:
        stems = [base, base + base[-1]]
    return {stem + ending for stem in stems for ending in ("ed", "ing")}
