import pytest

from measurements.errors import InputError
from workers.drivers.registry import parse_options

REQUIRED = {"docker": {}, "kubernetes": {"image": "busybox"}, "harbor": {"python": "python3"}}


@pytest.mark.parametrize(
    ("driver", "option", "value", "rule"),
    [
        ("docker", "host", "/run/engine.sock", "must start with unix://, tcp:// or ssh://"),
        ("docker", "host", 5, "must be text"),
        ("docker", "runtime", "run sc", "must not contain spaces"),
        ("docker", "image", "a b", "must not contain spaces"),
        ("docker", "network", "-a", "must be a network's name"),
        ("kubernetes", "namespace", "Team", "must be lower-case letters and digits"),
        ("kubernetes", "runtime_class", "gVisor", "must be lower-case letters and digits"),
        ("kubernetes", "image", "a b", "must not contain spaces"),
        ("harbor", "environment", "my box", "must be a name such as daytona"),
        ("harbor", "kwargs", "region=us", "must be a JSON object"),
    ],
)
def test_a_wrong_option_is_explained_in_words(driver, option, value, rule):
    with pytest.raises(InputError, match=f"{option}: {rule}"):
        parse_options(driver, REQUIRED[driver] | {option: value})
