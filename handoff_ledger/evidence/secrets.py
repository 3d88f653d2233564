"""Finds text that looks like a credential, so that it is refused or masked before it is signed for good.

This runs on every write. A pattern is compiled only once one of its cue words has been seen, and every unbounded
repeat is possessive and is never read again from a later start, so time grows in step with the text.
"""

import os
import re
from collections.abc import Callable, Iterator

_STAND_IN = r"(?i)example|placeholder|redacted|change_?-?me|dummy|your[-_]|[-_]here$|x{6}|\*{3}|\.{3}|^.?(.)\1{7,}+$"
_PASSWORD_WORDS = frozenset({"pass", "passwd", "password", "pw", "pwd", "secret", "token", "test", "user", "none"})


def _is_issued(secret: str) -> bool:
    """Whether a text with a provider's prefix looks real, and is not a placeholder from documentation."""
    return not re.search(_STAND_IN, secret[:256]) and len(set(secret)) > 8


def _is_words(secret: str) -> bool:
    """True of identifiers, slugs and file names: `task-123`, `getAccessToken`, `settings.API_KEY_V2`."""
    with_acronyms = r"[a-z]*+(?:[A-Z]{1,4}+[a-z]{4,}+)++[A-Z]{0,3}+"
    word = r"(?:[A-Z]?[a-z]++(?:[A-Z][a-z]{2,}+)*+|" + with_acronyms + r"|[A-Z]++)\d{0,2}+|\d++[a-z]{0,2}+"
    return all(re.fullmatch(word, part) for part in re.split(r"[-_./:]", secret[:256]) if part)


def _is_random(secret: str) -> bool:
    return _is_issued(secret) and not _is_words(secret)


def _is_reference(value: str) -> bool:
    """True of what stands for a secret kept elsewhere: a variable, a template slot, a path, a call."""
    return bool(re.match(r"\$[{(]|\$[A-Za-z_]+$|\$[A-Z_]|[<\[{(/]|%[\w(]+[%)]|~/|\.\.?/|\w+://|[\w.]+[(\[]", value))


def _is_url_password(secret: str) -> bool:
    return not (_is_reference(secret) or re.search(_STAND_IN, secret) or secret.lower() in _PASSWORD_WORDS)


def _is_password(secret: str) -> bool:
    value = secret[:256]
    if _is_reference(value) or re.search(_STAND_IN, value) or not re.search(r"[A-Za-z]", value):
        return False
    if re.fullmatch(r"(?i)(?:argon2|pbkdf2|bcrypt|scrypt|sha-?\d|base64|aes-?\d)[\w-]*", value):
        return False
    if re.search(r"[-_./:]", value) and _is_words(value):
        return False
    return bool(re.search(r"\d|[!@#$%^&*+]\w", value)) or (len(value) >= 16 and _is_random(value))


def _is_key(secret: str) -> bool:
    return len(secret) >= 12 and not _is_reference(secret[:256]) and _is_random(secret)


def _is_token(secret: str) -> bool:
    """Whether a value named `token` is secret. An id or hash is not, since locks and cursors use that name too."""
    is_id = re.fullmatch(r"(?i)[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", secret)
    return not is_id and _is_key(secret)


# In captured output a secret may come straight after a colour code or a written `\n`, which end in a letter.
_AFTER_ESCAPE = r"(?<=\[m)|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\[K)|(?<=\\[nt])"


def _prefixed(prefix: str, rest: str) -> str:
    return rf"(?={prefix})(?:(?<![A-Za-z0-9])|{_AFTER_ESCAPE})(?P<secret>(?:{prefix}){rest})"


# Latin letters count, also as the escapes that Windows-1252 bytes become; prose in other scripts does not.
_VALUE = r"""(?:[!#-%(-+\--:=?-_a-~À-ɏ\udcc0-\udcff]|&(?!\w{1,32}=))"""


def _assigned(names: str) -> str:
    return (
        rf"""(?i:{names})(?:["']\]?|[*`]{{1,2}})?[ \t]{{0,32}}+(?::=|=>|[:=])(?:\*\*(?=[ \t]))?[ \t]{{0,32}}+"""
        rf"""(?P<quote>["'`])?(?P<secret>(?(quote)(?:{_VALUE}|[,;&<>]){{6,}}+|(?:(?![.)\]}}]{{1,3}}(?:\s|$)){_VALUE}){{6,}}+))"""
    )


_KEY_LINE = r"(?:[ \t>]*+(?:\r?\n|\r|(?:\\r)?\\n))*+[ \t>]*+"
_PRIVATE_KEY = (
    r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_KEY_LINE}(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,100}}+){{0,4}}+"
    rf"(?:{_KEY_LINE}[A-Za-z0-9+/=]{{20,}}+)++"
    rf"(?:(?:{_KEY_LINE}[A-Za-z0-9+/=]++){{0,2}}+{_KEY_LINE}-----END [A-Z0-9 ]{{0,24}}PRIVATE KEY(?: BLOCK)?-----)?)"
)
_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"

# Name with its article, cue words in lower case, pattern, test of the match. Where two overlap, the first names it.
_KINDS: tuple[tuple[str, tuple[str, ...], str, Callable[[str], bool]], ...] = (
    ("a private key", ("private key",), _PRIVATE_KEY, bool),
    ("a private key", ("age-secret-key-1",), _prefixed("AGE-SECRET-KEY-1", "[A-Z0-9]{50,}+"), _is_issued),
    ("a private key", ("private+key+",), _prefixed(r"PRIVATE\+KEY\+", "[!-~]{50,}+"), _is_issued),
    (
        "a GitHub token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
        _prefixed("gh[pousr]_", _ALNUM + "{30,}+"),
        _is_issued,
    ),
    ("a GitHub token", ("github_pat_",), _prefixed("github_pat_", r"\w{40,}+"), _is_issued),
    ("a GitLab token", ("glpat-", "glrt-", "gldt-"), _prefixed("gl(?:pat|rt|dt)-", _URLSAFE + "{20,}+"), _is_random),
    ("an Anthropic API key", ("sk-ant-",), _prefixed("sk-ant-", _URLSAFE + "{20,}+"), _is_random),
    ("an OpenAI API key", ("sk-",), r"(?<!-)" + _prefixed("sk-", _URLSAFE + "{20,}+"), _is_random),
    ("an AWS access key", ("akia", "asia"), _prefixed("AKIA|ASIA", "[A-Z0-9]{16}(?![A-Za-z0-9])"), _is_issued),
    ("a Google API key", ("aiza",), _prefixed("AIza", _URLSAFE + "{35,}+"), _is_issued),
    ("a Google OAuth secret", ("ya29.", "gocspx-"), _prefixed(r"ya29\.|GOCSPX-", _URLSAFE + "{24,}+"), _is_issued),
    ("a Slack token", ("xox", "xapp-"), _prefixed("xox[abeprs]-|xapp-", r"\d[A-Za-z0-9-]{15,}+"), _is_issued),
    ("a Slack webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<secret>[A-Za-z0-9/]{30,}+)", _is_issued),
    (
        "a Stripe key",
        ("k_live_", "k_test_", "whsec_"),
        _prefixed("[sr]k_(?:live|test)_|whsec_", _ALNUM + "{20,}+"),
        _is_issued,
    ),
    ("an npm token", ("npm_",), _prefixed("npm_", _ALNUM + "{36,}+"), _is_issued),
    ("a PyPI token", ("pypi-age",), _prefixed("pypi-AgE", _URLSAFE + "{40,}+"), _is_issued),
    ("a Hugging Face token", ("hf_",), _prefixed("hf_", _ALNUM + "{34,}+"), _is_issued),
    ("a Groq API key", ("gsk_",), _prefixed("gsk_", _ALNUM + "{40,}+"), _is_issued),
    ("an xAI API key", ("xai-",), _prefixed("xai-", _ALNUM + "{40,}+"), _is_issued),
    ("a Docker token", ("dckr_pat_",), _prefixed("dckr_pat_", _URLSAFE + "{24,}+"), _is_issued),
    ("a DigitalOcean token", ("_v1_",), _prefixed("do[opr]_v1_", "[0-9a-f]{64,}+"), _is_issued),
    ("a SendGrid API key", ("sg.",), _prefixed(r"SG\.", rf"{_URLSAFE}{{22}}\.{_URLSAFE}{{40,}}+"), _is_issued),
    (
        "a JSON Web Token",
        ("eyj",),
        "(?<![-_])" + _prefixed("eyJ", rf"{_URLSAFE}{{8,}}+\.eyJ{_URLSAFE}{{4,}}+\.{_URLSAFE}{{10,}}+"),
        _is_issued,
    ),
    (
        "a bearer token",
        ("bearer",),
        r"(?i:bearer)[ \t]{1,8}+(?P<secret>[\w~+/-](?:[\w~+/=-]|\.(?=\w)){15,}+)",
        _is_key,
    ),
    (
        "an authorization header",
        ("authorization",),
        r"""(?i:authorization["']?[:=] ?["']?(?:basic|token)) (?P<secret>[\w+/=-]{12,}+)""",
        _is_key,
    ),
    (
        "a password in a URL",
        ("://",),
        r"""://[^\s:/@\[]{0,128}+:(?P<secret>[^\s/@"'`]{1,256}+(?:@[^\s/@"'`,]{1,64}+(?=@))?)@(?=[\w\[])""",
        _is_url_password,
    ),
    ("a password", ("pass", "pwd"), _assigned("pass(?:word|wd|phrase)|_pass|pwd"), _is_password),
    ("an API key", ("key",), _assigned("(?:api|access|secret|private|account|auth|signing)[-_ ]?key"), _is_key),
    ("a secret", ("secret",), _assigned("secret"), _is_key),
    ("an access token", ("token",), _assigned("(?:api|access|auth|refresh|bot|github|gh)[-_ ]?token"), _is_key),
    ("an access token", ("token",), _assigned("token"), _is_token),
)


def _secrets(text: str) -> Iterator[tuple[int, int, str]]:
    lowered = text.lower()
    for kind, cues, pattern, is_real in _KINDS:
        if any(map(lowered.__contains__, cues)):
            for match in re.finditer(pattern, text, re.ASCII):
                if is_real(match["secret"]):
                    yield *match.span("secret"), kind


def find_credential(text: str) -> str | None:
    """The plain name of a kind of credential in `text`, such as "a GitHub token". Never the secret itself."""
    return next((kind for _, _, kind in _secrets(text)), None)


def mask(text: str) -> tuple[str, list[str]]:
    """`text` with each credential replaced, as by `[masked: GitHub token]`, and the kinds found, each once."""
    kinds: dict[str, None] = {}
    # Taking one secret out can lay bare another that was glued to it, and what we return must pass find_credential.
    while secrets := sorted(_secrets(text), key=lambda secret: secret[0]):
        pieces: list[str] = []
        done = 0
        for start, end, kind in secrets:
            if start >= done:
                pieces += text[done:start], f"[masked: {kind.partition(' ')[2]}]"
                kinds[kind] = None
            done = max(done, end)
        text = "".join(pieces) + text[done:]
    return text, list(kinds)


def mask_path(path: str | os.PathLike[str]) -> str:
    """A path as text that may be signed: valid UTF-8, with any credential in it masked."""
    return mask(os.fsencode(path).decode(errors="replace"))[0]


def mask_bytes(data: bytes) -> tuple[bytes, list[str]]:
    """As `mask`, for UTF-16 or any encoding that extends ASCII. Every byte outside a credential stays as it is."""
    text, kinds = mask(data.decode("utf-8", "surrogateescape"))
    if kinds:
        data = text.encode("utf-8", "surrogateescape")
    # ASCII in UTF-16 has zero bytes, and read in the wrong byte order it matches nothing: no need to guess the order.
    for codec in ("utf-16-le", "utf-16-be") if b"\0" in data else ():
        even = len(data) - len(data) % 2
        text, found = mask(data[:even].decode(codec, "surrogatepass"))
        if found:
            data = text.encode(codec, "surrogatepass") + data[even:]
            kinds += [kind for kind in found if kind not in kinds]
    return data, kinds
