"""Finds the period that a question asks about, with no language model."""

import re
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta  # type: ignore[import-untyped, unused-ignore]

Period = tuple[datetime | None, datetime | None]
"""A start, and an end that is left out. None is an open side."""

_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NUMBERS = "a one two three four five six seven eight nine ten"
_NEAR = {"yesterday": -1, "last": -1, "today": 0, "this": 0, "tomorrow": 1, "next": 1}
_MONTH = "|".join([*_MONTHS.split(), "sept", *(name[:3] for name in _MONTHS.split())])
_COUNT = rf"\d{{1,3}}|{_NUMBERS.replace(' ', '|')}"
_UNIT = "day|week|month|year"
_DATE = re.compile(
    rf"""(?<![\d$€£a-z])(?:(?P<lead>before|until|after|since|in|during|between|from|last)\ )?(?:
      (?P<iso>\d{{4}}-\d\d(?:-\d\d)?)(?:T\d\d)?
    | (?:(?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?)?(?P<month>{_MONTH})\b\.?
      (?:\ (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\ (?:of\ )?(?P<of_year>\d{{4}}))?
    | (?P<year>(?:19|20)\d\d)
    | (?:last|past)\ (?P<span>{_COUNT})\ (?P<span_unit>{_UNIT})s?
    | (?P<ago>{_COUNT})\ (?P<ago_unit>{_UNIT})s?\ ago
    | (?P<near>last|this|next)\ (?P<near_unit>{_UNIT})
    | (?P<near_day>yesterday|today|tomorrow)
    | last\ (?P<weekday>{_DAYS.replace(" ", "|")})
    )(?![\da-z])""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def period_of(question: str, now: datetime) -> Period:
    """Return the period that covers the dates in an English question, counting from `now`."""
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    matches = [
        {name: value.lower() for name, value in match.groupdict().items() if value}
        for match in _DATE.finditer(question)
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
        except (ValueError, OverflowError):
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


def _bounds(found: dict[str, str], today: datetime, year: int | None) -> tuple[datetime, datetime]:
    if "iso" in found or "year" in found:
        return _calendar(today, *map(int, (found.get("iso") or found["year"]).split("-")))
    if "month" in found:
        month = [name[:3] for name in _MONTHS.split()].index(found["month"][:3]) + 1
        year = int(found.get("of_year") or year or today.year - (month > today.month))
        return _calendar(today, year, month, int(found.get("day") or found.get("day_after") or 0))
    if "span" in found:
        return today - _step(found["span_unit"], _count(found["span"])), today + timedelta(1)
    if "ago" in found:
        return _whole(today, found["ago_unit"], -_count(found["ago"]))
    if "weekday" in found:
        back = (today.weekday() - _DAYS.split().index(found["weekday"]) - 1) % 7 + 1
        return _whole(today, "day", -back)
    return _whole(
        today, found.get("near_unit", "day"), _NEAR[found.get("near") or found["near_day"]]
    )


def _calendar(
    today: datetime, year: int, month: int = 0, day: int = 0
) -> tuple[datetime, datetime]:
    start = today.replace(year, month or 1, day or 1)
    return _whole(start, "day" if day else "month" if month else "year", 0)


def _whole(day: datetime, unit: str, offset: int) -> tuple[datetime, datetime]:
    """The calendar day, week, month or year that is `offset` away from the one with `day` in it."""
    monday = day - timedelta(day.weekday())
    firsts = {
        "day": day,
        "week": monday,
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }
    return firsts[unit] + _step(unit, offset), firsts[unit] + _step(unit, offset + 1)


def _step(unit: str, count: int) -> relativedelta:
    return {
        "day": relativedelta(days=1),
        "week": relativedelta(weeks=1),
        "month": relativedelta(months=1),
        "year": relativedelta(years=1),
    }[unit] * count


def _count(word: str) -> int:
    return int(word) if word.isdigit() else _NUMBERS.split().index(word) or 1
