"""Commands run in this process. Each gives what it printed, parsed if it was asked for JSON."""

import json
from functools import partial

import pytest
from django.core.management import call_command


@pytest.fixture
def command(capsys):
    def run(*arguments):
        call_command(*map(str, arguments))
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run


@pytest.fixture
def compare(command):
    return partial(command, "compare")
