from random import Random

import pytest

from robotlab_twilio.gsm import fit
from tests.twilio.rings import HINT
from tests.twilio.standin_api import Text


def segments(body):
    return Text(sender="", to="", at=0, text=body).segments


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("“db1” isn’t up — p99 ≥ 2 s…", '"db1" isn\'t up - p99 >= 2 s...'),
        ("🔥 Disk\tfull ⚠️\x00\u200b", "Disk full"),
        ("Größe: 5 € {é} [ñ]", "Größe: 5 € {é} [ñ]"),
        ("São Paulo, Łódź, cafe\u0301", "Sao Paulo, Lodz, café"),
        ("`lag` is 300 µs, 10³ rows, 80°C", "'lag' is 300 us, 10^3 rows, 80 deg C"),
        ("Диск полон, й", "Диск полон, й"),
        ("डिस्क भरी 磁盘已满", "डिस्क भरी 磁盘已满"),
    ],
)
def test_text_gets_the_nearest_characters_and_other_scripts_stay_readable(written, sent):
    assert fit(written) == sent


def test_any_text_fits_three_segments_with_its_reply_codes_whole():
    random = Random(1)
    for _ in range(100):
        alphabet = random.sample("ab {€`“\n\x00ж磁🔥𝐀𠀀ﷺ…", 3)
        body = fit("".join(random.choices(alphabet, k=random.randrange(600))), HINT)
        assert body.endswith(HINT)
        assert segments(body) <= 3


def test_the_link_gives_way_to_the_alert():
    link = "https://bot.example.com/console/questions/q1"
    assert fit("ж" * 100, HINT, link) == f"{'ж' * 100}\n{HINT} {link}"
    assert fit("ж" * 150, HINT, link) == f"{'ж' * 150}\n{HINT}"


def test_one_foreign_character_that_is_cut_off_costs_nothing():
    assert len(fit("x" * 600 + "磁", HINT)) > 450
