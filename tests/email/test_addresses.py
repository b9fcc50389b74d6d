import pytest

from robotlab_email import EmailConnector
from robotlab_email.addresses import only_address


@pytest.mark.parametrize(
    "written",
    [
        " Ana@Example.COM ",
        "mailto:ana@example.com",
        "Ana Q. López <ana@example.com>",
        "López, Ana <ana@example.com>",
        '"ben@example.com" <ana@example.com>',
        "ana@example.com (Ana)",
    ],
)
def test_an_address_is_the_same_however_it_is_written(written):
    assert EmailConnector.normalize_address(written) == "ana@example.com"
    assert EmailConnector.normalize_room(written) == "ana@example.com"


def test_an_international_domain_is_compared_as_it_travels():
    assert EmailConnector.normalize_address("ana@bücher.example") == "ana@xn--bcher-kva.example"


@pytest.mark.parametrize(
    "written",
    [
        "",
        "ana",
        "a@",
        "ana@example.com <eve@other.example>",
        "ana@example.com, eve@other.example",
        "<ana@example.com> <eve@other.example>",
        "ana@example.com\r\nBcc: eve@other.example",
        "\u212aim@example.com",
        "(" * 900 + "ana@example.com",
    ],
)
def test_anything_doubtful_is_no_address(written):
    assert only_address([written]) is None
    with pytest.raises(ValueError, match="not one mail address"):
        EmailConnector.normalize_address(written)
