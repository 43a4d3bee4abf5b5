"""Checks the full dates that a model writes against what was said, and when it was said."""

import re
from collections.abc import Collection
from datetime import date

from langgraph_memory.extraction.texts import stems
from langgraph_memory.search.dates import MONTHS

_MONTHS = stems(" ".join(MONTHS))
_WEEKDAYS = stems("monday tuesday wednesday thursday friday saturday sunday")
# How many days away each word can point.
_DISTANCES = {
    "today tonight heute hoy aujourd hoje oggi сегодня 今": range(1),
    "yesterday gestern ayer hier ontem ieri вчера 昨": range(-1, 0),
    "tomorrow morgen mañana demain amanhã domani завтра 明": range(1, 2),
    "morning afternoon evening night": range(-1, 1),
    "weekend": range(-9, 14),
}
_NEAR = {stem: days for words, days in _DISTANCES.items() for stem in stems(words)}
_UNITS = dict(zip(stems("day week month year"), (1, 7, 31, 366), strict=True))
_COUNTS = {word: n for n, word in enumerate(stems("one two three four five six seven"), 1)}
TIME_WORDS = {*_NEAR, *_UNITS, *_WEEKDAYS, *_MONTHS, *stems("last next ago")}
"""The stems that a full date can take the place of."""

_MONTH = rf"(?P<month>{'|'.join(MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b",
        rf"\b(?:{_DAY} (?:of )?)?{_MONTH},? (?P<year>\d{{4}})\b",
        rf"\b{_MONTH} {_DAY},? (?P<year>\d{{4}})\b",
    )
]


def without_dates(text: str, said: Collection[str], today: date) -> tuple[str, set[str]]:
    """Take out of a text the full dates that the stems in `said` can mean.

    Returns:
        The rest of the text, and the stems that the dates stand for.
    """
    covered: set[str] = set()

    def take_out(match: re.Match[str]) -> str:
        month = match["month"].lower()
        number = int(month) if month.isdigit() else list(MONTHS).index(month) + 1
        try:
            day = date(int(match["year"]), number, int(match["day"] or 15))
        except ValueError:
            return match[0]
        if not _can_mean(said, day, today, whole_month=not match["day"]):
            return match[0]
        covered.update(TIME_WORDS, stems(match[0]), [str(day.day), MONTHS[number - 1][:3]])
        return " "

    for form in _FORMS:
        text = form.sub(take_out, text)
    return text, covered


def _can_mean(said: Collection[str], day: date, today: date, whole_month: bool) -> bool:
    away = (day - today).days
    numbers = {int(word) for word in said if word.isdecimal() and len(word) < 5}
    month = _MONTHS[day.month - 1]
    month_said = month in said or MONTHS[day.month - 1][:3] in said or day.month in numbers
    year_fits = day.year in numbers or (abs(away) <= 366 and all(n < 1900 for n in numbers))
    if month_said and year_fits and (whole_month or day.day in numbers):
        return True
    if day.day in numbers and abs(away) <= 31 and all(each not in said for each in _MONTHS):
        return True
    if _WEEKDAYS[day.weekday()] in said and abs(away) < 14:
        return True
    counts = {1} | numbers | {_COUNTS[word] for word in said if word in _COUNTS}
    slack = 16 if whole_month else 0
    return any(away in _NEAR.get(word, ()) for word in said) or any(
        abs(abs(away) - count * days) < days + slack
        for unit, days in _UNITS.items()
        if unit in said
        for count in counts
    )
