"""Finds the period that an English question asks about, with no language model."""

import re
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta  # type: ignore[import-untyped, unused-ignore]

Period = tuple[datetime | None, datetime | None]
"""A start, and an end that is not part of the period. None is an open side."""

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_SHORT_MONTHS = [month[:3] for month in MONTHS]
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_OFFSETS = {"yesterday": -1, "last night": -1, "last": -1, "tomorrow": 1, "next": 1}
_STEPS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_MONTH = "|".join([*MONTHS, "sept", *_SHORT_MONTHS])
_COUNT = "|".join([r"\d{1,3}", *_NUMBERS])
_UNIT = "|".join(_STEPS)
_DATE = re.compile(
    rf"""(?<![\d$€£a-z])(?<![a-z\d][-\#])
    (?:(?P<lead>before|until|after|since|in|of|during|between|from|last|this)\ )?(?:
      (?P<iso>[12]\d{{3}}-\d\d(?:-\d\d)?)(?:T\d\d)?
    | (?P<first>\d\d?)[./](?P<second>\d\d?)[./](?P<third>[12]\d{{3}})
    | (?:(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?)?(?P<month>{_MONTH})\b\.?
      (?:\ (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\ ?(?:of\ )?(?P<of_year>\d{{4}}))?
    | (?P<year>(?:19|20)\d\d)
    | (?:last|past)\ (?P<span>{_COUNT})\ (?P<span_unit>{_UNIT})s?
    | (?P<ago>{_COUNT})\ (?P<ago_unit>{_UNIT})s?\ ago
    | (?P<near>last|this|next)\ (?P<near_unit>{_UNIT})
    | (?P<near_day>yesterday|last\ night|today|tomorrow)
    | last\ (?P<weekday>{"|".join(_WEEKDAYS)})
    )(?![\da-z])""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# Every date has one of these, and looking for them is several times faster than `_DATE`.
_HINT = re.compile(rf"\d|day|last|week|month|year|tomorrow|{'|'.join(_SHORT_MONTHS)}")
# "This may help" and "a friend of Jan" name no month. "This May?" and "the end of March" do.
_NOT_A_MONTH = re.compile(r"(?:this|\d+) (?:may|march) [a-z]|(?i:of (?:jan|mar)\b)")
_PRESENT = re.compile(
    r"\b(?:should|shall|can|could|would|will|do|does|is|are|am|what['’]s|suggest|recommend)\b"
)
_PAST = re.compile(r"\b(?:did|was|were|had|have|has|said|told|[a-z]{2,20}[^e\W]ed)\b")


def period_of(question: str, now: datetime) -> Period:
    """Return the period that covers a question's dates. Days are those of `now`'s time zone."""
    if not _HINT.search(question.lower()):
        return None, None
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    matches = [
        {name: value.lower() for name, value in match.groupdict().items() if value}
        for match in _DATE.finditer(question)
        if not _NOT_A_MONTH.match(question, match.start())
        or match["day_after"]
        or match["of_year"]
        or (match["day"] and match["month"] != "may")
    ]
    # "Between March and May 2024" gives its year once.
    year = next((int(found["of_year"]) for found in matches if "of_year" in found), None)
    # A bare "May" or "April" may be a verb or a name, unless another month is plainly one.
    if not any("month" in found and len(found) > 1 for found in matches):
        matches = [found for found in matches if "month" not in found]
    starts, ends = [], []
    for found in matches:
        try:
            start, end = _bounds(found, today, year)
        except ValueError, OverflowError:  # 30 February, or a year beyond the calendar.
            continue
        sides = {
            "before": (None, start),
            "until": (None, end),
            "after": (end, None),
            "since": (start, None),
        }
        first, last = sides.get(found.get("lead", ""), (start, end))
        starts += [first] if first else []
        ends += [last] if last else []
    period = min(starts, default=None), max(ends, default=None)
    return (None, None) if period[0] and period[1] and period[0] >= period[1] else period


def period_of_telling(question: str, now: datetime) -> Period:
    """Like `period_of`, if the question is about what was said or done in that period.

    "What did I cook today?" is about today's memories, and "What should I cook today?" is not.
    """
    start, end = period_of(question, now)
    if start and end and end > now:
        text = question.lower()
        if start > now or (_PRESENT.search(text) and not _PAST.search(text)):
            return None, None
    return start, end


def without_dates(question: str) -> str:
    """Return a question without the words that may name a date."""
    return _DATE.sub(" ", question)


def _bounds(found: dict[str, str], today: datetime, year: int | None) -> tuple[datetime, datetime]:
    if "iso" in found or "year" in found:
        return _calendar(today, *map(int, (found.get("iso") or found["year"]).split("-")))
    if "third" in found:  # The day comes first, unless it cannot.
        day, month = int(found["first"]), int(found["second"])
        return _calendar(
            today, int(found["third"]), *((day, month) if month > 12 else (month, day))
        )
    if "month" in found:
        month = _SHORT_MONTHS.index(found["month"][:3]) + 1
        # With no year, a month is the latest of its name, but "this May" is this year's.
        past = month > today.month - (found.get("lead") == "last") and found.get("lead") != "this"
        year = int(found.get("of_year") or year or today.year - past)
        return _calendar(today, year, month, int(found.get("day") or found.get("day_after") or 0))
    if "span" in found:
        return today - _STEPS[found["span_unit"]] * _count(found["span"]), today + timedelta(1)
    if "ago" in found:
        return _whole(today, found["ago_unit"], -_count(found["ago"]))
    if "weekday" in found:
        back = (today.weekday() - _WEEKDAYS.index(found["weekday"]) - 1) % 7 + 1
        return _whole(today, "day", -back)
    offset = _OFFSETS.get(found.get("near") or found["near_day"], 0)
    return _whole(today, found.get("near_unit", "day"), offset)


def _calendar(
    today: datetime, year: int, month: int = 0, day: int = 0
) -> tuple[datetime, datetime]:
    start = today.replace(year, month or 1, day or 1)
    return _whole(start, "day" if day else "month" if month else "year", 0)


def _whole(day: datetime, unit: str, offset: int) -> tuple[datetime, datetime]:
    """Return the calendar day, week, month or year that is `offset` away from that of `day`."""
    firsts = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }
    return firsts[unit] + _STEPS[unit] * offset, firsts[unit] + _STEPS[unit] * (offset + 1)


def _count(word: str) -> int:
    return int(word) if word.isdigit() else _NUMBERS.index(word) or 1
