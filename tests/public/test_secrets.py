"""Keys, tokens and card numbers in a recorded turn are masked, and nothing else is."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ToolMessage

from tests.stores import places_holding

_random = random.Random(0)


def noise(length, alphabet=string.ascii_letters + string.digits):
    """The keys are made here, so that no scanner takes this file for a leak."""
    return "".join(_random.choices(alphabet, k=length))


def armoured(kind, body):
    return f"-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----"


SECRETS = {
    "openai": "sk-proj-" + noise(48),
    "anthropic": "sk-ant-api03-" + noise(80),
    "stripe": "sk_live_" + noise(24),
    "github": "ghp_" + noise(36),
    "slack": "xoxb-" + noise(12, string.digits) + "-" + noise(24),
    "aws": "AKIA" + noise(16, string.ascii_uppercase),
    "aws secret": noise(40),
    "google": "AIza" + noise(35),
    "jwt": f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}",
    "private key": armoured("RSA PRIVATE", f"{noise(64)}\n{noise(64)}"),
    "visa": "4111 1111 1111 1111",
    "mastercard": "5555-5555-5555-4444",
    "amex": "378282246310005",
    "card with dashes": "4111 \u2013 1111 \u2013 1111 \u2013 1111",
    "card in wide digits": "４１１１ １１１１ １１１１ １１１１",
}
HARMLESS = [
    "My PIN is 4821 and my flight is BA2490",
    "Call me on +44 20 7946 0958",
    "Order 1234 5678 9012 3456 has shipped",
    "The commit is 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "Ticket 123e4567-e89b-12d3-a456-426614174000 is open",
    "token = request.headers.get_authorization_value",
    "My IBAN is DE89 3704 0044 0532 0130 00",
    "pk_customer_orders_2024_id fails on the sk-learn-pipeline-v2-experiment branch",
    "The token bug is in commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "Open my secret santa-list-2026-final.xlsx",
    "I use scikit-learn and sk-learn-contrib-packages",
    "AbstractSingletonProxyFactoryBeanConfiguration2 fails",
]


@pytest.mark.parametrize("secret", SECRETS.values(), ids=SECRETS)
def test_a_secret_is_masked_in_every_part_of_a_turn(memory, secret):
    call = {"id": "c", "name": "check", "args": {"values": [secret]}}
    chat = memory.default.conversation("t")
    chat.append(
        [
            ("user", f"Use {secret} from now on"),
            AIMessage("", tool_calls=[call]),
            ToolMessage(f"{secret} works", tool_call_id="c"),
            ("assistant", f"I will use {secret}."),
        ]
    )
    [kept] = memory.default.list()
    assert kept.text in ("Use [secret] from now on", "Use [card number] from now on")
    assert max(secret.splitlines(), key=len) not in repr(chat.messages())


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("api_key={}", "api_key=[secret]"),
        ("AZURE_OPENAI_KEY={}", "AZURE_OPENAI_KEY=[secret]"),
        ("my key for the weather app is {}", "my key for the weather app is [secret]"),
        ("mein API-Schlüssel ist {}", "mein API-Schlüssel ist [secret]"),
        ('"password": "{}"', '"password": "[secret]"'),
        ("Authorization: Bearer {}", "Authorization: Bearer [secret]"),
        ("postgres://app:{}@db/main", "postgres://app:[secret]@db/main"),
    ],
)
def test_a_value_that_is_called_a_secret_is_masked(memory, location, said, kept):
    value = noise(32, "0123456789abcdef")
    memory.default.conversation("t").append([("user", said.format(value))])
    assert memory.default.list()[0].text == kept
    assert places_holding(location, value) == []


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_looks_like_a_secret_stays(memory, text):
    assert memory.default.conversation("t").clean(text) == text


def test_masking_twice_changes_nothing_more(memory):
    clean = memory.default.conversation("t").clean

    @given(st.lists(st.sampled_from([*SECRETS.values(), *HARMLESS]), max_size=4))
    def check(parts):
        masked = clean(", and ".join(parts))
        assert clean(masked) == masked
        assert [part in masked for part in parts] == [part in HARMLESS for part in parts]

    check()


def test_redact_adds_to_the_masks_and_an_option_turns_them_off(memory):
    said = f"Kim's key is {SECRETS['github']}"
    chat = memory.default.conversation("t", redact=lambda text: text.replace("Kim", "X"))
    assert chat.clean(said) == "X's key is [secret]"
    assert memory.default.conversation("t", mask_secrets=False).clean(said) == said


def test_an_explicit_add_is_stored_as_given(memory):
    assert memory.default.add(SECRETS["openai"]).text == SECRETS["openai"]
