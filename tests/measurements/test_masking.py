import pytest

from measurements.masking import Mask

KEY = "9f3b7c1e5a2d4086b1c3e5f7a9d0b2c4"


@pytest.mark.parametrize(
    ("secret", "text", "masked"),
    [
        (KEY, f"A={KEY} B={KEY}.", "A=(secret) B=(secret)."),
        (KEY, f"status 1: {KEY[9:]} PWD=/", "status 1: (secret) PWD=/"),
        (KEY, f"{KEY[:16]}\n{KEY[16:]}", "(secret)\n(secret)"),
        (f" {KEY}\n", KEY, "(secret)"),
        ("s3cr.et+", "it is s3cr.et+, not s3crxett", "it is (secret), not s3crxett"),
        ("pw", "redis://:pw@host pwd=pw", "redis://:(secret)@host pwd=pw"),
        ("envtax", "SECRET_KEY=envtax; run envtax doctor", "SECRET_KEY=(secret); run envtax doctor"),
        ("", "nothing to hide", "nothing to hide"),
    ],
)
def test_a_secret_is_masked_whole_or_cut(secret, text, masked):
    assert Mask([secret])(text) == masked
