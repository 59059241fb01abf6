import subprocess
from random import Random
from string import ascii_letters, digits

import pytest

from measurements import masking
from measurements.credential_search import credentials_in_environment
from measurements.masking import Mask, masked_command
from measurements.option_secrets import masked_options

HEX = "0123456789abcdef"


def made_up(length, alphabet=ascii_letters + digits):
    return "".join(Random(length).choices(alphabet, k=length))


COMMIT = made_up(40, HEX)
TOKENS = [
    *("hf_" + made_up(34, ascii_letters), "ghp_" + made_up(36), "ghp_" + "a" * 36, "sk-proj-" + made_up(60)),
    *("dtn_" + made_up(64, HEX), "e2b_" + made_up(40, HEX), "envtax_" + made_up(48, HEX)),
    "envtax-key-" + made_up(32, HEX),
    *("AKIA" + made_up(16).upper(), f"sk-ant-api03-{made_up(93)}AA"),
    "as-" + made_up(22),
    # Only Kingfisher knows these.
    *("glpat-" + made_up(20), "AIza" + made_up(35), "npm_" + made_up(36), "dop_v1_" + made_up(64, HEX)),
    f"xoxb-{made_up(11, digits)}-{made_up(13, digits)}-{made_up(24)}",
]


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:6])
def test_a_token_is_known_by_its_shape(token):
    assert masked_command(f"echo é {token} | login") == "echo é REDACTED | login"
    assert Mask([])(f"refused '{token}'") == "refused '(secret)'"


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("git clone https://ada:@@@example.org/a.git", "pw"),
        ("psql postgres://ada:@@@db/x && ls", "p%40ss@word"),
        ("curl -H 'Authorization: Bearer @@' https://example.org", "opaque"),
        ('curl -H "authorization: Basic @@" https://example.org', "YWRhOnB3=="),
        ("curl -H 'X-Api-Key: @@' https://example.org", COMMIT),
        ("curl -s -u ada:@@ https://example.org", "hunter"),
        ("curl 'https://example.org/?a=1&access_token=@@&b=2'", "abc123def456"),
        ('curl -d "{\\"password\\": \\"@@\\"}" example.org', "hunter2024"),
        ("export WANDB_API_KEY=@@; python train.py", COMMIT),
        ("AWS_SECRET_ACCESS_KEY=@@ aws s3 ls", "/" + made_up(39)),
        ("PGPASSWORD='@@' psql", "two words$"),
        ("export SERVICE_KEY=@@", made_up(32, HEX)),
        ("docker login --password @@ -u ada", "hunter"),
        ("hf auth login --token=@@", "not-a-known-shape"),
        ("mysql -u root -P3306 -p@@ shop", "hunter"),
        ("git clone https://@@@github.com/a/b", COMMIT),
        ("wandb login @@", COMMIT),
        ("docker login -u ada -p @@ example.org", "hunter"),
        ("echo @@ | docker login -u ada --password-stdin", "hunter"),
        ("redis-cli -h cache -a @@ ping", "hunter"),
        ("curl -H 'Cookie: @@' example.org", "session=abc123def456; theme=dark"),
        ("sed -i 's/API_KEY=.*/API_KEY=@@/' .env", "abc123def456"),
        ("sshpass -p @@ ssh host", "hunter"),
        ("echo 'aws_secret_access_key = @@' >> credentials", made_up(40)),
        ("aws configure set aws_secret_access_key @@", made_up(40)),
        ("python -c 'Client(api_key=\"@@\")'", "abc123def456"),
        ('python -c \'os.environ["A_TOKEN"] = "@@"\'', "abc123def456"),
        ("printf -- '-----BEGIN RSA PRIVATE KEY-----\\n@@\\n-----END RSA PRIVATE KEY-----'", made_up(64)),
        ("cat > k <<E\n-----BEGIN PRIVATE KEY-----\n@@\n@@\n-----END PRIVATE KEY-----\nE", made_up(64)),
    ],
)
def test_a_secret_is_known_by_its_place_and_the_command_still_parses(command, secret):
    masked = masked_command(command.replace("@@", secret))

    assert masked == command.replace("@@", "REDACTED") == masked_command(masked)
    subprocess.run(["sh", "-n", "-c", masked], check=True)
    shown = Mask([])(command.replace("@@", secret))
    assert shown == command.replace("@@", "(secret)") == Mask([])(shown)


@pytest.mark.parametrize(
    "command",
    [
        f"git checkout {COMMIT} && docker pull python@sha256:{made_up(64, HEX)}",
        "sorted(rows, key=lambda row: row.key2)",
        f"cache.get(key='{COMMIT}')",
        "token = next(it); token = tokens2[0]; self.token = other_token_2",
        "login(password=password1, token=self.token2, secret=None)",
        "if token == 'abc123def456' or password != other: pass",
        "def f(token: str, api_key: Optional[str] = None): ...",
        "User.objects.create_user('ada', password='secret')",
        'export HF_TOKEN=$TOKEN A_SECRET="${B}" C_PASSWORD=$(cat f) EOS_TOKEN=2 USE_TOKEN=true SORT_KEY=name',
        'curl -u "$U:$P" -H "Authorization: Bearer $TOKEN" https://$U:$P@example.org:8080/a@b',
        'grep -rn "PASSWORD=" . | grep "x"',
        "docker login --password-stdin --token-file /run/token; psql --password --host db",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/key.json python run.py --max-tokens 4096",
        "pytest tests/test_task-runner_with_a_long_name.py::TestHTTPServer2Handles::test_hf_hub_download",
        "git checkout task-0123456789-fix-the-thing; pip install flask-sqlalchemy-extras-plus",
        "rm envtax-0a1b2c3d-4e5f6a7b-8c9d0e1f2a 123e4567-e89b-12d3-a456-426614174000",
        "sed -i 's/API_KEY=foo/API_KEY=bar/g' .env",
        "find /var/lib/mysql -print; find . -path ./mysql -prune",
        "psql --no-password mydb; grep -n -- --password cli.py",
        "git clone ssh://git@host/a.git; pytest -k login tests/test_login_flow_with_2fa.py",
        "grep -l -- '-----BEGIN RSA PRIVATE KEY-----' *.pem",
    ],
)
def test_an_ordinary_command_is_left_alone(command):
    assert masked_command(command) == command


def test_a_message_loses_an_aws_key_that_nothing_names():
    alphabet = ascii_letters + digits + "+/"
    keys = ["".join(Random(seed).choices(alphabet, k=40)) for seed in range(200)]
    assert {Mask([])(f"refused {key}.") for key in keys} == {"refused (secret)."}
    for ordinary in (COMMIT, "/usr/lib/Python3/SitePackages/HTTPServer"):
        assert Mask([])(ordinary) == ordinary


def test_in_an_option_a_flag_called_key_names_a_secret():
    assert masked_options({"start": "tool --key bison2222222 --key name"}) == {
        "start": "tool --key (secret) --key name"
    }


def test_an_exported_credential_is_masked_in_a_command_whatever_its_shape(monkeypatch, request):
    monkeypatch.setenv("MY_API_KEY", "plain-words-only")
    masking._exported_secrets.cache_clear()
    request.addfinalizer(masking._exported_secrets.cache_clear)
    assert masked_command("tool use plain-words-only") == "tool use REDACTED"


def test_the_environments_credentials_are_told_from_its_settings():
    secrets = {
        "DAYTONA_API_KEY": "plain words",
        "HF_TOKEN": "$tarts-oddly",
        "AWS_SECRET_ACCESS_KEY": "/" + made_up(39),
        "MODAL_TOKEN_ID": "ak-" + made_up(22),
        "DB_PASS": "hunter",
        "OPENAI_KEY": "k3pq8vlm2xw9rty",
        "RUNLOOP_BEARER": "bison22222222",
    }
    settings = {
        "HTTPS_PROXY": "http://ada:in-a-url@proxy:3128",
        "TOKENIZERS_PARALLELISM": "false",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/key.json",
        "SSH_AUTH_SOCK": f"/tmp/ssh-{made_up(12)}/agent.1",
        "GIT_CONFIG_KEY_0": "safe.directory",
        "PWD": "/srv/envtax",
        "PATH": "/usr/bin",
        "COMMIT": COMMIT,
    }

    assert list(credentials_in_environment(secrets | settings)) == [*secrets.values(), "in-a-url"]
