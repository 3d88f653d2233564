import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_ledger.evidence.secrets import find_credential, mask, mask_bytes

NOISE = "q7Zp2LmX9vRt4KbW8nYc3HdJ6sFg1AeU5oTi0MwQ" * 2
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
]


@pytest.mark.parametrize(("before", "secret", "after", "kind"), CREDENTIALS, ids=[row[3] for row in CREDENTIALS])
def test_a_credential_is_named_and_only_it_is_masked(before, secret, after, kind):
    assert find_credential(before + secret + after) == kind
    masked, kinds = mask(before + secret + after)
    assert (masked, kinds) == (f"{before}[masked: {kind.partition(' ')[2]}]{after}", [kind])
    assert find_credential(masked) is None


@pytest.mark.parametrize("text", HARMLESS)
def test_ids_placeholders_and_prose_are_not_credentials(text):
    assert find_credential(text) is None
    assert mask(text) == (text, [])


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


@pytest.mark.parametrize("run", ["eyJ-", "sk-", "://a:", "token=", "-----BEGIN PRIVATE" + " KEY-----", "bearer "])
def test_a_credential_is_found_after_a_long_run_of_near_misses(run):
    assert "a GitHub token" in mask(run * (2**19 // len(run)) + " " + GITHUB)[1]
