from pathlib import Path

import pytest

from robotlab.config import parse_config
from robotlab.errors import ConfigError

PHONE = "+4915112345678"


def ana(**keys):
    config = parse_config({"people": {"ben": {"phone": "+15550100001"}, "ana": keys}}, Path())
    return config.people["ana"]


@pytest.mark.parametrize(
    "typed", ["+49 151 1234-5678", "+49 (0)151/12345678", f"\u202a{PHONE}\u202c"]
)
def test_a_number_is_read_as_people_write_it_and_is_no_address_for_messages(typed):
    person = ana(phone=typed)
    assert (person.phones, person.addresses) == ({"sms": PHONE, "call": PHONE}, {})


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"phone": "0151 12345678"}, "its country code"),
        ({"phone": 4915112345678}, "a number in quotes"),
        ({"phone": "+1 555 010 0001"}, "ben has the same address"),
        ({"ladder": [["1m", "sms"]]}, "Add their `phone`"),
        ({"ladder": []}, "it is empty"),
        ({"ladder": "sms"}, "expected a list like"),
        ({"ladder": ["0m", "slack"]}, "rung 1: expected a delay and a way"),
        ({"ladder": [[5, "slack"]]}, "'5' needs a unit"),
        ({"ladder": [["soon", "slack"]]}, "not a duration"),
        ({"ladder": [["0m", "slak"]]}, "slack"),
        ({"ladder": [["0m", "phone"]]}, 'Say "sms" or "call"'),
        ({"ladder": [["3m", "slack"], ["1m", "email"]]}, "rung 2: 1m is earlier"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(keys, complaint):
    with pytest.raises(ConfigError, match=r"people\.ana") as raised:
        ana(**keys)
    assert complaint in str(raised.value)
