"""Masks the API keys, tokens, private keys and card numbers in a text."""

import re
from itertools import pairwise

SECRET = "[secret]"
CARD = "[card number]"

_SUSPECT = re.compile(r"[!-~]{16}|\d{3}|://|-----")
"""Every secret below has one of these, and most messages have none."""
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    # A key that was pasted without its last line ends with its base64.
    r"(?:(?:(?!-----).){0,20000}+-----END [A-Z ]{1,50}-----|(?:(?:\s|\\n)*+[\w+/=]{16,}+)*+)",
    re.DOTALL,
)
_ISSUED = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk|pk|rk)[-_](?=[\w-]{0,80}?[0-9A-Z])[\w-]{16,}      # OpenAI, Anthropic, Stripe
      | (?:gh[pousr]|github_pat|hf|npm|gsk|r8|lsv2|whsec|shp[a-z]{2}|do[opr]_v1|sbp|ntn|lin_api)
        _(?=\w{0,80}?[0-9A-Z])\w{20,}
      | (?:key-|dapi|SK)[0-9a-f]{32}\b | pcsk_\w{30,}           # Mailgun, Databricks, others
      | (?:glpat|xox[a-z]|xapp|xai|pypi|tvly|pplx|GOCSPX)-(?=[\w-]{0,80}?[0-9A-Z])[\w-]{16,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b                             # AWS
      | AIza[\w-]{30,} | ya29\.[\w.-]{20,}                      # Google
      | SG\.[\w-]{16,}\.[\w-]{16,}                              # SendGrid
      | eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*                     # A JSON web token
      | \d{8,10}:AA[\w-]{30,}                                   # Telegram
    )""",
    re.VERBOSE | re.ASCII,
)
_NAMED = re.compile(
    r"""(?P<name>
        (?:(?:api|access|secret|private|account|subscription)[\ _-]?key|secret|token|passw(?:or)?d)
        ["']?(?:\ {0,3}[:=]{1,2}\ {0,3}|\ is:?\ |\ )["'`]?
      | (?:Bearer|Authorization:\ Basic)[ ]
    )(?P<value>[\w+/~=.-]{15,}[\w+/~=])""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_NEAR_A_NAME = re.compile(
    r"""(?P<name>
        (?:(?<![a-z])(?:key|token|secret|clave|cl[ée]|chave|chiave)(?![a-z])
          |schlüssel|ключ|токен|密钥|キー)
        (?:(?!commit|hash|sha\d|md5|checksum)[^/.?!]){0,40}?
    )(?<![A-Za-z0-9_/.+-])(?P<value>[A-Za-z0-9]{32,})""",
    re.VERBOSE | re.IGNORECASE,
)
"""Without the name, such a value could as well be a commit or a checksum."""
_NAME_PART = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{2,10}|[A-Za-z]?\d{1,4}")
_IN_URL = re.compile(
    r"(?P<before>://[^\s:/@]{0,200}:)[^\s/@]{1,200}(?=@)|(?P<hook>hooks\.slack\.com/services/)\S+"
)
# After a slash or a dot, such a string is more often the name of a document than a key.
_RANDOM = re.compile(r"(?<![\w/.+=-])[A-Za-z0-9][A-Za-z0-9+/]{31,199}={0,2}(?![\w/+-])", re.ASCII)
_DIGIT_GROUPS = re.compile(
    r"(?<![\d+])(?<!\d\.)\d{3,}(?:(?:[ \u00a0\u202f\u3000\u2010-\u2015-]{1,3}|\.)\d+)*"
)
_CARD_ISSUERS = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35|6\d)\d{14}|62\d{15,17}|3[47]\d{13}|3[068]\d{12}"
)


def mask_secrets(text: str) -> str:
    """Return the text with a placeholder for each secret. PINs and other short codes stay."""
    if not _SUSPECT.search(text):
        return text
    text = _PRIVATE_KEY.sub(SECRET, text)
    text = _ISSUED.sub(lambda found: found[0] if _is_a_name(found[0]) else SECRET, text)
    text = _NEAR_A_NAME.sub(_mask_named, _NAMED.sub(_mask_named, text))
    text = _IN_URL.sub(lambda found: (found["before"] or found["hook"]) + SECRET, text)
    text = _RANDOM.sub(lambda found: SECRET if _looks_random(found[0]) else found[0], text)
    return _DIGIT_GROUPS.sub(_mask_cards, text)


def _mask_named(found: re.Match[str]) -> str:
    """`token = request.headers.get` is code, so a secret's value must mix digits and letters."""
    value = found["value"]
    mixed = sum(map(str.isdigit, value)) >= 2 and any(map(str.isalpha, value))
    if "pass" not in found["name"].lower() and _is_a_name(value):
        return found[0]
    return found["name"] + SECRET if mixed or _looks_random(value) else found[0]


def _is_a_name(value: str) -> bool:
    """Whether it is words and short numbers, as the names of files, branches and indexes are."""
    parts = re.split(r"[-_.]", value)
    return sum(map(str.isalpha, parts)) > 2 and all(map(_NAME_PART.fullmatch, parts))


def _looks_random(word: str) -> bool:
    """Whether it changes between digits, small and capital letters far more often than names do."""
    kinds = [(each.isdigit(), each.isupper()) for each in word if each.isalnum()]
    changes = sum(one != other for one, other in pairwise(kinds))
    return len(set(kinds)) == 3 and changes > 0.42 * len(kinds)


def _mask_cards(found: re.Match[str]) -> str:
    """A card's groups of digits may have others beside them, such as its expiry date."""
    parts = re.split(r"(\D+)", found[0])  # Groups at the even places, separators between.
    for start in range(0, len(parts), 2):
        for end in range(start + 1, min(start + 10, len(parts) + 1), 2):
            digits = "".join(parts[start:end:2])
            if not digits.isascii():
                digits = "".join(str(int(digit)) for digit in digits)
            if len(parts[start]) >= 4 and _CARD_ISSUERS.fullmatch(digits) and _passes_luhn(digits):
                parts[start:end] = [CARD] + [""] * (end - start - 1)
                break
    return "".join(parts)


def _passes_luhn(digits: str) -> bool:
    kept = sum(map(int, digits[::-2]))
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (kept + doubled) % 10 == 0
