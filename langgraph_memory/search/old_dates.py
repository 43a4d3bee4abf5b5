"""Reads the day, month or year that a query names."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DAY = 86_400.0
_YEAR = 365.25 * DAY
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_SHORT = [month[:3] for month in MONTHS]
# How many days ago each period begins, and how many days it lasts.
_RELATIVE = {
    "today": (0, 1),
    "yesterday": (1, 1),
    "last night": (1, 1),
    "this week": (6, 7),
    "last week": (13, 11),
    "this month": (30, 31),
    "last month": (60, 46),
}
# "What should I cook today?" is not about what was stored today. "What did I cook today?" is.
_UNDER_WAY = ("today", "this week", "this month")
_PRESENT = re.compile(
    r"\b(?:should|shall|can|could|would|will|do|does|is|are|am|what['\u2019]s|suggest|recommend)\b"
)
_PAST = re.compile(r"\b(?:did|was|were|had|have|has|said|told|[a-z]{2,20}[^e\W]ed)\b")
_DATE = re.compile(
    r"\b(?:(?P<iso>[12]\d{3}-\d\d-\d\d)"
    r"|(?P<cue>(?:in|of|during|last|this) )?(?:(?P<before>\d\d?)(?:st|nd|rd|th)?(?: of)? )?"
    rf"(?P<month>{'|'.join([*MONTHS, *_SHORT, 'sept'])})\b\.?"
    r"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>[12]\d{3}))?"
    r"|(?:in|of|during|spring|summer|autumn|fall|winter) (?P<whole>(?:19|20)\d\d)"
    rf"|(?P<relative>{'|'.join(_RELATIVE)}))\b"
)


class Period(NamedTuple):
    """A stretch of time, in seconds."""

    start: float
    length: float
    yearly: bool = False
    """Whether it was named without a year, and so means any."""

    def holds(self, times: NDArray[np.float64], grace: float = 0) -> NDArray[np.bool_]:
        """Tell which times are in the period, or at most `grace` seconds after it."""
        gaps = self.since_end(times)
        return (gaps >= -self.length) & (gaps < grace)

    def since_end(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return how long after the period's end each time is."""
        gaps = times - (self.start + self.length)
        return gaps - np.rint(gaps / _YEAR) * _YEAR if self.yearly else gaps


def _period(match: re.Match[str], now: float) -> Period | None:
    if match["relative"]:
        ago, days = _RELATIVE[match["relative"]]
        return Period((now // DAY - ago) * DAY, days * DAY)
    if match["iso"]:
        return Period(datetime.fromisoformat(match["iso"]).replace(tzinfo=UTC).timestamp(), DAY)
    if match["whole"]:
        return Period(datetime(int(match["whole"]), 1, 1, tzinfo=UTC).timestamp(), _YEAR)
    day, year = match["before"] or match["after"], match["year"]
    if not (day or year or match["cue"]):
        return None  # "May I", "Jan said"
    month = _SHORT.index(match["month"][:3]) + 1
    start = datetime(int(year or 2002), month, int(day or 1), tzinfo=UTC).timestamp()
    return Period(start, DAY if day else 31 * DAY, yearly=not year)


def named_period(text: str, now: float) -> tuple[Period | None, str]:
    """Return the first period that a lower-case text names, and the words that name it."""
    looks_ahead = _PRESENT.search(text) and not _PAST.search(text)
    for match in _DATE.finditer(text):
        if match[0] in _UNDER_WAY and looks_ahead:
            continue
        try:
            if period := _period(match, now):
                return period, match[0]
        except ValueError:
            continue  # 31 February
    return None, ""
