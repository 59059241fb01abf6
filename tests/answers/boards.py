"""Seeded random boards, and questions to ask of them."""

from measurements.models.profile import NamedProfile
from measurements.samples import Case
from tests.support.factories import CONDITIONS, Fake, make_run

NAMES = ("alpha", "bravo", "charlie", "delta")
SUITES = (
    ["warm"],
    ["warm", "cold"],
    ["warm", "cold", "episode"],
    ["episode"],
    [Case("episode")],
    ["warm", "burst"],
)
GOOD = {
    "turns": (1, 7, 60),
    "model_seconds": (0.25, 9),
    "commands_per_turn": (0.5, 3),
    "spread": (0, 1.5),
    "train_seconds": (30,),
    "rollouts": (1, 8, 256),
    "cold_share": (0, 0.5, 1),
    "profile": ("mixed",),
    "current": NAMES,
    "per_minute": (600,),
}
# Some of these fit the board, and some do not.
NARROWING = {
    "scenario": ("auto", "warm", "cold", "episode", "burst"),
    "cache": ("warm", "cold"),
    "concurrency": (4, 5),
    "backend": (["alpha"], ["bravo", "charlie"]),
}
BAD = (
    {"price": 2, "rollouts": 256, "gpus": None},
    {"turns": "abc"},
    {"turns": 0},
    {"spread": "nan"},
    {"cold_share": 1.5},
    {"gpus": -1},
    {"job": "nope", "profile": None},
    {"profile": "nope"},
    {"current": "nope"},
    {"backend": ["nope"]},
    {"run": "nope"},
    {"board": "nope", "run": None},
    {"scenario": "tepid"},
    {"section": "ours"},
)


def make_board(chance):
    """Its runs overlap, and their backends lack cases, fail, and were measured under other conditions."""
    NamedProfile.objects.create(name="Mixed", slug="mixed", turns=30, rollouts=4, cold_share=0.25)
    runs = [_run(chance, NAMES, chance.choice(SUITES[1:3]), CONDITIONS)]
    for _ in range(chance.randint(0, 2)):
        conditions = CONDITIONS.model_copy(
            update={"link": chance.choice([CONDITIONS.link] * 3 + ["10Mbit/s"])}
        )
        runs.append(_run(chance, chance.sample(NAMES, 2), chance.choice(SUITES), conditions))
    return runs


def make_question(chance, runs):
    asked = {name: chance.choice(values) for name, values in GOOD.items() if chance.random() < 0.35}
    asked |= {name: chance.choice(values) for name, values in NARROWING.items() if chance.random() < 0.12}
    asked |= chance.choice([{}, {"gpus": 16}, {"gpus": 512, "price": 2.5}])
    return asked | ({"run": chance.choice(runs).short_id} if chance.random() < 0.15 else {})


def spoiled(asked, fault):
    return {name: value for name, value in (asked | fault).items() if value is not None}


def _run(chance, names, cases, conditions):
    backends = {
        name: Fake(
            chance.uniform(100, 3000),
            failure_rate=chance.choice([0] * 6 + [0.2, 1]),
            unsupported={each: "it cannot" for each in ("cold", "episode") if chance.random() < 0.2},
            family=chance.choice(["real"] * 4 + ["reference"]),
        )
        for name in names
    }
    return make_run(
        backends, cases, rounds=chance.choice([3, 6, 6]), seed=chance.random(), conditions=conditions
    )
