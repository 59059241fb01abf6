pytest_plugins = [
    "tests.support.browser",
    "tests.support.engines",
    "tests.support.images",
    "tests.support.sandboxes",
    "tests.support.services",
]
