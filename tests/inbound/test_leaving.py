import pytest

from robotlab.inbound.leaving import calls_a_person, is_dismissal
from robotlab.questions.grammar import BUILT_IN

#: English, and then a line for each of the other languages.
DISMISSALS = """
stop | @sre Stop! | Thanks, that’s all. | ok thanks sre | brb | never mind | thanks for the help
🙏 | شكرا جزيلا | توقف
ধন্যবাদ | থামো
Danke, das war's | hör auf
¡Muchas gracias! | basta
merci, c'est tout | arrête
धन्यवाद | bas karo
terima kasih | cukup
grazie mille | smettila
ありがとうございました | もういいよ
감사합니다 | 그만
bedankt | hou op
dzięki, to wszystko | przestań
obrigado, é só isso | chega
спасибо | хватит
teşekkürler | yeter
谢谢，就这样 | 别说了
"""
REQUESTS = """
stop the worker | thanks, and db2? | ok | @sre hi | yes thanks | stop? | please | hello | no
danke, und db2? | ja danke | arrête le worker | hola | 停止服务 | спасибо, а db2?
"""


def each(lines):
    return [text for line in lines.strip().splitlines() for text in line.split(" | ")]


def test_only_a_whole_message_dismisses_a_robot_in_any_language():
    assert [text for text in each(DISMISSALS) if not is_dismissal(text, "sre", BUILT_IN)] == []
    assert [text for text in each(REQUESTS) if is_dismissal(text, "sre", BUILT_IN)] == []


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("@ben can you look? | Ben, can you look? | thanks ben | can you look, ben?", True),
        ("hey @chi.wu look | look cc @ben | danke Ben | hola ben mira esto | ben，看一下", True),
        ("what did @ben deploy? | ben deployed what? | thanks, and db2? | hi there", False),
    ],
)
def test_talk_to_a_person_is_told_from_talk_about_them(texts, expected):
    for text in each(texts):
        assert calls_a_person(text, lambda name: name.lower() == "ben", BUILT_IN) == expected, text
