import random
import re
from hashlib import sha256
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_ledger.evidence.secret_patterns import TOKEN_START, TOKENS
from handoff_ledger.evidence.secrets import find_credential, find_in_any, mask, mask_bytes
from tests.bench.secret_filter import generate

NOISE = "q7Zp2LmX9vRt4KbW8nYc3HdJ6sFg1AeU5oTi0MwQ" * 2
HEX = sha256(b"made up").hexdigest()
GITHUB = "ghp" + "_" + NOISE[:36]
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + NOISE[:64] + "\n" + "AbC=\n-----END RSA PRIVATE" + " KEY-----"

# What stands before the secret, the secret, what follows it, and its kind.
CREDENTIALS = [
    ("use ", GITHUB, ".", "a GitHub token"),
    ("\x1b[1;32m", GITHUB, "\x1b[0m", "a GitHub token"),
    ('"first\\n', GITHUB, '"', "a GitHub token"),
    ("GITHUB_TOKEN=", GITHUB, "", "a GitHub token"),
    ("トークンは", GITHUB, "です", "a GitHub token"),
    ("", "github_pat" + "_" + NOISE, "", "a GitHub token"),
    ("", "glpat" + "-" + NOISE[:20], "", "a GitLab token"),
    ("", "sk-ant" + "-api03-" + NOISE, "", "an Anthropic API key"),
    ("", "sk-proj" + "-" + NOISE, "", "an OpenAI API key"),
    ("(", "sk" + "-" + NOISE[:48], ")", "an OpenAI API key"),
    ("", "AKIA" + NOISE[:16].upper(), "", "an AWS access key"),
    ("", "AIza" + NOISE[:35], "", "a Google API key"),
    ("", "xoxb" + "-1234567890-" + NOISE[:24], "", "a Slack token"),
    ("", "sk_live" + "_" + NOISE[:24], "", "a Stripe key"),
    ("", "npm" + "_" + NOISE[:36], "", "an npm token"),
    ("", "hf" + "_" + NOISE[:34], "", "a Hugging Face token"),
    ("", "eyJ" + NOISE[:20] + ".eyJ" + NOISE[:30] + "." + NOISE[:43], "", "a JSON Web Token"),
    ("key:\n", PEM, "\nafter", "a private key"),
    ("key:\r\n", PEM.replace("\n", "\r\n"), "\r\nafter", "a private key"),
    ('{"k": "', PEM.replace("\n", "\\n"), '"}', "a private key"),
    ("", PEM.partition("\nAbC")[0], "\n\nThe rest was cut off.", "a private key"),
    ("Authorization: Bearer ", NOISE[:30], ".", "a bearer token"),
    ("Authorization: Basic ", NOISE[:22] + "==", "", "an authorization header"),
    ("postgres://app:", "hunter" + "two", "@db:5432/app", "a password in a URL"),
    ("redis://:", "p@ss" + "9x", "@cache/0", "a password in a URL"),
    ("DB_PASSWORD=", "hunter" + "2", " ./run", "a password"),
    ("**Password:** `", "Tr0ub4" + "dor;3", "`", "a password"),
    ("(password: ", "Größe" + "77x", ").", "a password"),
    ("?token=short&password=", "Tr0ub4" + "dor&3", "&page=2", "a password"),
    ('"api_key": "', NOISE[:24], '",', "an API key"),
    ("api_key: ", "9d41c7e0" + "b7e20a553fa9c1d2c04d9e7f", "", "an API key"),
    ("aws_secret_access_key = ", NOISE[:20] + "/" + NOISE[:19], "", "an API key"),
    ("client_secret: ", NOISE[:24], "", "a secret"),
    ("token=", NOISE[:24], "", "an access token"),
    ("SONAR_TOKEN=", HEX[:40], "", "an access token"),
    ("vercel deploy --token ", NOISE[:24], " --prod", "an access token"),
    ("The client uses ", "sb_secret" + "_" + NOISE[:22] + "_" + NOISE[:8], ".", "a Supabase key"),
    ("", "sk-or" + "-v1-" + HEX, "", "an OpenRouter API key"),
    ("", "ASIA" + "QWZKTRPLMVBNXCDH", "", "an AWS access key"),
    ("?next=%2F%3Ft%3D", GITHUB, "", "a GitHub token"),
    ("/bot123456789:", "AA" + NOISE[:33], "/getMe", "a Telegram bot token"),
    ("ENCRYPTION_KEY=", HEX, "", "an API key"),
    ("İİ MAILER_KEY=", NOISE[:32], "", "an API key"),
    ("page_key: https://host/?api_key=", NOISE[:24], "", "an API key"),
    ("", "PRIVATE+KEY" + "+a@b+" + HEX[:8] + "+" + NOISE[:44], "", "a private key"),
    ("mapsKey: '", NOISE[:32], "'", "an API key"),
    ("SECRET_KEY_BASE=", HEX, "", "an API key"),
    ("APP_KEY=", "base64:" + NOISE[:43] + "=", "", "an API key"),
    ("AWS_SECRET_ACCESS_KEY=", "/" + NOISE[:39], "", "an API key"),
    ("curl -H 'X-Api-Key: ", NOISE[:24], "'", "an API key"),
    (r'"{\"password\": \"', "hunter" + "2", r'\"}"', "a password"),
    (r"DB_PASS=", "hunter" + "2", r"\nDB_PORT=5432", "a password"),
    ("Authorization: ApiKey ", NOISE[:30], "", "an authorization header"),
    ("postgres://app:", NOISE[:12], "@localhost/app", "a password in a URL"),
    ("tool --password ", "hunter" + "2", " --verbose", "a password"),
    ("tool --bindPassword ", "hunter" + "2", "", "a password"),
    ("tool --db-password=", "sword" + "fish", "", "a password"),
    ("tool --password '", "correct horse" + " battery", "'", "a password"),
    ("mysql -u root -p", "sword" + "fish", " shop", "a password"),
    ("mysqldump -h db \\\n  -p'", "Tr0ub4" + "dor&3", "' shop", "a password"),
    ('curl -H "Accept: a; b" -su admin:', "sword" + "fish", " https://host", "a password"),
    ("sshpass -p ", "sword" + "fish", " ssh -p 2222 host", "a password"),
    ("`docker login -u me -p ", "hunter" + "2", "`", "a password"),
    (r'"cd app\nredis-cli -h cache -a ', "hunter" + "2", r'\nls"', "a password"),
    ("uv publish -u me -p ", NOISE[:12], "", "a password"),
]

HARMLESS = [
    "task-123",
    "task-20260308-changelog-grouping-by-label",
    "risk-assessment-and-rollback-checklist.md",
    "sk-learn-compatible-estimator-interface-v2",
    "commit 9d41c7e0b7e20a553fa9c1d2c04d9e7f91d6f3b8",
    "id " + "9d41c7e0b7e20a55" * 4,
    "token: 123e4567-e89b-12d3-a456-426614174000",
    "token: task-20260308-changelog-grouping-by-label",
    "password: required, at least 12 characters",
    "The password: incorrect.",
    "password: argon2id",
    "password=$DB_PASSWORD api_key=${OPENAI_KEY_2} secret={{vault.key1}}",
    "api_key: <your-key-1234>",
    "api_key = os.environ['KEY_2']",
    "api_key=YOUR_API_KEY_HERE",
    "password = settings.DB_PASSWORD_V2",
    "token = getAccessTokenFromCache",
    "refresh_token: RefreshTokenT",
    "changePassword = pq.PQchangePassword",
    "password: ********",
    "PWD=/home/dev/project2",
    "secret: config/prod-2026.yaml",
    "Bearer authentication-is-required-here",
    "Authorization: Bearer $TOKEN",
    "ghp" + "_" + "x" * 36,
    "AKIA" + "IOSFODNN7EXAMPLE",
    "postgres://user:password@localhost/db postgres://u:${PW}@h",
    "https://localhost:8080/@scope and ssh://git@host:22/repo",
    "It starts with -----BEGIN PRIVATE" + " KEY----- and is kept in the vault.",
    "password: パスワードを8文字以上で入力する",
    "postgres://postgres:postgres@localhost amqp://guest:guest@queue mysql://shop:shop@db",
    "postgres://app:app_dev@localhost:5432/app",
    "first_pass: 12passed",
    "smoke_pass=12passed second_pass: run2of3",
    "mkdir -p build2024 && docker run -p 80:80 -u 1000:1000 nginx",
    "docker run --name mongo -p 27017:27017 mongo",
    "docker run -u node -p 127.0.0.1:3000:3000 app",
    "mysql -u root -p shop2024",
    "mysql -u root && mkdir -pv build2024; find /var/lib/mysql -print0",
    'mysql -p"$MYSQL_PWD" -pPASSWORD; curl -u "$USER:$TOKEN" -u user:password',
    "Use --password instead of the prompt, or --password-stdin, or --password=<value>.",
    "shareToken = generateId(); api_key = std::env::var(NAME); hasPassword: !!user.password",
    "tool --bypass cache2024, and the first-pass run2of3",
    "psql --no-password shop2024",
    "redis-cli -a prints a warning",
    "tool --password /run/secrets/db2 --token $GH_TOKEN",
    "REDIS_URL=redis://:${REDIS_PASSWORD:-shop-redis}@cache ${DB_PASSWORD:?DB_PASSWORD2}",
    f"CACHE_KEY={NOISE[:32]} PUBLIC_KEY={NOISE[:43]} idempotencyKey: {NOISE[:24]} nextPageToken={NOISE[:24]}",
    f"BUILD_KEY={HEX} TREE_KEY={HEX[:40]} TENANT_KEY=123e4567-e89b-12d3-a456-426614174000",
    f"STRIPE_KEY=pk_live_{NOISE[:24]} DEPLOY_KEY=ssh-ed25519 AAAAC3Nza{NOISE[:40]}",
    f"password: $2b$12${NOISE[:53]}",
    f'<li key="{NOISE[:21]}">',
    "SSH_KEY=~/.ssh/id_ed25519 TLS_KEY=certs/server-2026.pem STORAGE_KEY=shop.cart.v2.items",
    "private_key: ed25519.Ed25519PrivateKey",
    "Token::Word(std::mem::take(&mut word2))",
]


@pytest.mark.parametrize(("before", "secret", "after", "kind"), CREDENTIALS, ids=[row[3] for row in CREDENTIALS])
def test_a_credential_is_named_and_only_it_is_masked(before, secret, after, kind):
    assert find_credential(before + secret + after) == kind
    masked, kinds = mask(before + secret + after)
    assert (masked, kinds) == (f"{before}[masked: {kind.partition(' ')[2]}]{after}", [kind])
    assert find_credential(masked) is None


def test_one_search_of_many_texts_finds_what_a_search_of_each_does():
    neighbours = ["password:", "mysql \\", "-phunter22", "your-", "example"]
    assert find_in_any([*neighbours, *HARMLESS]) is None
    for (before, secret, after, kind), other in product(CREDENTIALS, neighbours):
        assert find_in_any([other, before + secret + after, f" {other}"]) == kind


@pytest.mark.parametrize("text", HARMLESS)
def test_ids_placeholders_and_prose_are_not_credentials(text):
    assert find_credential(text) is None
    assert mask(text) == (text, [])


def test_every_token_in_the_table_is_found_under_its_own_name():
    chance = random.Random(1)
    for kind, prefixes, shape in TOKENS:
        for prefix in prefixes.split():
            token = prefix + generate(re._parser.parse(shape), chance, {})
            assert re.match(TOKEN_START, token), prefix
            assert find_credential(f"It is {token} now") == kind, prefix


def test_a_plain_claim_compiles_no_pattern_for_a_secret(monkeypatch):
    compiled = []
    monkeypatch.setattr(
        re, "_compile", lambda pattern, flags: compiled.append(pattern) or re._compiler.compile(pattern)
    )
    assert find_credential("All tests pass, and the token cache has one key per process") is None
    assert compiled == [TOKEN_START]


def test_a_chain_in_which_each_mask_lays_bare_the_next_secret_ends():
    masked, _ = mask("Before. " + "x " * 2**18 + "authorization=" * 5000)
    assert masked.startswith("Before. x x") and find_credential(masked) is None


def test_each_kind_is_reported_once_in_the_order_met():
    assert mask(f"{GITHUB} {PEM} {GITHUB}")[1] == ["a GitHub token", "a private key"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_masking_bytes_keeps_every_other_byte(codec):
    text = "café\r\n{} — naïve\r\npassword={}\r\n"
    masked, kinds = mask_bytes(text.format(GITHUB, "Größe" + "77x").encode(codec) + b"\xff")
    assert masked == text.format("[masked: GitHub token]", "[masked: password]").encode(codec) + b"\xff"
    assert kinds == ["a GitHub token", "a password"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.binary())
def test_any_bytes_around_a_credential_survive(data):
    masked, _ = mask_bytes(data + b" " + GITHUB.encode() + b" " + data)
    assert masked == data + b" [masked: GitHub token] " + data


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([part for row in CREDENTIALS for part in row[:3]]), max_size=8))
def test_masked_text_is_never_flagged(parts):
    assert find_credential(mask("".join(parts))[0]) is None


@pytest.mark.parametrize(
    "run", ["eyJ-", "sk-", "://a:", "token=", "-----BEGIN PRIVATE" + " KEY-----", "bearer ", "curl -a "]
)
def test_a_credential_is_found_after_a_long_run_of_near_misses(run):
    assert "a GitHub token" in mask(run * (2**18 // len(run)) + " " + GITHUB)[1]


def test_a_token_of_few_distinct_characters_is_a_secret_unless_it_is_mere_filler():
    assert find_credential("ghp_" + "a1B2c3" * 6) == "a GitHub token"
    assert find_credential("ghp_" + "ab1" * 12) is None
