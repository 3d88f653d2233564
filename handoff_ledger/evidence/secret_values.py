"""Tells a secret from the ordinary text that can stand in its place: a placeholder, a variable, a word, an id.

Each test takes a match from `secret_patterns.py`, and reads no more than the start of its group `secret`.
"""

import re

_PLACEHOLDER = (
    r"(?i)example|placeholder|redacted|\[masked|change_?-?me|dummy|your[-_]|[-_]here$|x{6}|\*{3}|\.{3}|^.?(.)\1{7,}+$"
)
_REFERENCE = r"!!\w+\.|\$[{(]|\$[A-Za-z_]+$|\$[A-Z_]|\$env:|[<\[{(/]|%[\w(]+[%)]|~/|\.\.?/|[A-Z]:\\|\w+://"
_ID = r"(?i)[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HASH_OR_PUBLIC_KEY = (
    r"(?i:argon2|pbkdf2|bcrypt|scrypt|sha-?\d|aes-?\d)|base64(?!:)|\$(?:2[aby]|[156y]|argon2\w+)\$"
    r"|pk_(?:live|test)_|sb_publishable_|phc_|age1|AAAA[BCE]\w{3}|0x[0-9a-fA-F]{40}$"
)
_DEFAULT_PASSWORDS = {"admin", "guest", "minioadmin", "mysql", "none", "postgres", "redis", "root", "test", "user"}
# After one of these words, `key` or `token` names a secret even if its value looks like a hash or a UUID.
_SECRET_KEYS = ("access", "account", "api", "app", "auth", "encryption", "master", "private", "secret", "signing")
_SECRET_TOKENS = ("access", "api", "auth", "bot", "gh", "github", "refresh")
# A name that holds one of these words is for a lookup, a count or a public value.
_NOT_SECRET_NAMES = {
    "key": {"cache", "dedup", "foreign", "gpg", "host", "idempotency", "object", "partition", "pub", "public"}
    | {"publishable", "row", "site", "sort", "verify", "verifying", "socket"},
    "token": {"cancellation", "continuation", "next", "page", "pagination", "sync"},
    "pass": {"all", "final", "first", "last", "multi", "next", "render", "second", "single", "tests", "third"},
}
_WORD = "[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_UNSPEAKABLE = "(?i)[^aeiouy]{5}|^[^aeiouy]+$|q[^ul]|j[^aeiosuw]|.{20}"
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"


def _value(match: re.Match[str]) -> str:
    return match["secret"][:256]


def _name(match: re.Match[str]) -> list[str]:
    """The words of a name up to where the match begins: ["my", "cache"] for `myCacheKey`."""
    before = match.string[max(0, match.start() - 64) : match.start()].replace("\\n", " ")
    name = before[len(before.rstrip(_NAME_CHARACTERS)) :]
    return [word.lower() for word in re.findall(_WORD, name)]


def _is_words(value: str) -> bool:
    """True of identifiers, slugs and file names: `task-123`, `getAccessToken`, `settings.API_KEY_V2`."""
    with_acronyms = r"[a-z]*+(?:[A-Z]{1,4}+[a-z]{4,}+|(?!))++[A-Z]{0,3}+"
    word = rf"(?:[A-Z]?[a-z]{{1,22}}+(?:[A-Z][a-z]{{2,}}+|(?!))*+|{with_acronyms}|[A-Z]++)\d{{0,2}}+|\d++[a-z]{{0,2}}+"
    parts = re.split(r"[-_./:]", value)
    return all(re.fullmatch(word, part) for part in parts if part) or _is_mostly_words(value)


def _is_mostly_words(value: str) -> bool:
    """True of `ed25519.Ed25519PublicKey`. Random text breaks into short, unspeakable pieces."""
    if value.isalnum() and (value.islower() or value.isupper()):
        return False
    pieces = re.findall(rf"{_WORD}|\d+", value)
    words = [piece for piece in pieces if piece.isalpha() and len(piece) > 2 and not re.search(_UNSPEAKABLE, piece)]
    is_long_enough = len(words) > 1 and len(value) >= 3.5 * len(pieces)
    return is_long_enough and len("".join(words)) >= 0.67 * sum(map(str.isalpha, value))


def _stands_for_a_secret(value: str) -> bool:
    """True of a placeholder, a variable, a template slot, a path, a call, a hash and a public key."""
    if re.fullmatch(r"/(?=.*[A-Z].*\d)[A-Za-z0-9+/]{31,}=*", value) and not _is_words(value):
        return False  # Base64 may begin with a slash.
    if (call := re.match(r"([\w.:]+)[(\[]\)?", value)) and (call[0] == value or _is_words(call[1])):
        return True
    return bool(re.search(_PLACEHOLDER, value) or re.match(_REFERENCE, value) or re.match(_HASH_OR_PUBLIC_KEY, value))


def is_issued(match: re.Match[str]) -> bool:
    """Whether text with a provider's prefix looks real, and is not from documentation or an identifier."""
    value = _value(match)
    is_unbroken = value.isalnum() and (value.isupper() or len(value) >= 30)
    return len(set(value)) > 3 and not re.search(_PLACEHOLDER, value) and (is_unbroken or not _is_words(value))


def is_key(match: re.Match[str]) -> bool:
    """Whether a value is random, where the name says that it is secret. Many keys look like a hash or a UUID."""
    value = _value(match)
    return len(value) >= 12 and len(set(value)) > 8 and not _stands_for_a_secret(value) and not _is_words(value)


def is_named_key(match: re.Match[str]) -> bool:
    """Whether the value of a name such as `*_KEY` is secret. Lookups use such names too, so the name must say more."""
    if not is_key(match):
        return False
    name, value = _name(match), _value(match)
    if name and name[-1].endswith(_SECRET_KEYS):
        return True
    if not name:
        # `API key: …` in prose, or `?key=…` in a URL.
        return (
            match.string[max(0, match.start() - 16) : match.start()]
            .lower()
            .removesuffix(" ")
            .endswith((*_SECRET_KEYS, "?", "&"))
        )
    is_generated = re.fullmatch(r"[\w+/=.:~-]{16,}", value) and not re.fullmatch(_ID, value)
    return bool(is_generated) and _NOT_SECRET_NAMES["key"].isdisjoint(name)


def is_token(match: re.Match[str]) -> bool:
    """Whether the value of a name that ends in `token` is secret. Locks and cursors have tokens too, which are ids."""
    if not is_key(match):
        return False
    name = _name(match)
    if name and name[-1].endswith(_SECRET_TOKENS):
        return True
    is_variable = bool(name) and match[0].startswith("TOKEN")
    return _NOT_SECRET_NAMES["token"].isdisjoint(name) and (is_variable or not re.fullmatch(_ID, _value(match)))


def is_password(match: re.Match[str]) -> bool:
    """Whether a value is a password, where a word of prose or code could stand as well."""
    value = _value(match)
    if _stands_for_a_secret(value) or not re.search("[A-Za-z]", value):
        return False
    if re.search(r"[-_./:]", value) and re.fullmatch(r"[\w./:-]+", value) and _is_words(value):
        return False
    return (
        bool(re.search(r"\d|[!@#$%^&*+]\w", value))
        or (len(value) >= 10 and value.isalpha() and not _is_words(value))
        or (len(value) >= 16 and is_key(match))
    )


def is_pass(match: re.Match[str]) -> bool:
    """Whether the value of `*_pass` is a password. The word also means a round of work, or a test's result."""
    is_count = re.match(r"\d+[a-z]{4,}(?![a-zA-Z0-9])", _value(match))
    return not is_count and _NOT_SECRET_NAMES["pass"].isdisjoint(_name(match)) and is_password(match)


def is_given_password(match: re.Match[str]) -> bool:
    """Whether a value is a password, where nothing else could stand. A plain word counts here."""
    value = _value(match)
    names_itself = re.fullmatch(r"(?i)[a-z_.| -]*(?:pass|pw|secret|token)[a-z_.| -]*", value)
    is_variable = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)*|\$\d|%s|\W+", value)
    return not (names_itself or is_variable or value.lower() in _DEFAULT_PASSWORDS or _stands_for_a_secret(value))


def is_argument(match: re.Match[str]) -> bool:
    """Whether a flag's value is a password. After a space a plain word is not, as in "use --password instead"."""
    value, before = _value(match), match.string[match.start("secret") - 1]
    if re.fullmatch(r"\d{1,5}|[\d.-]+:[\w${}:/-]+|[a-z_.]+(?:/[a-z_.]+)+", value):
        return False  # Ports, user ids or a path.
    is_certain = not before.isspace() or value.isdigit() or match.string.startswith((" ssh ", " scp "), match.end())
    return is_given_password(match) and (is_certain or is_password(match))


def is_flag_password(match: re.Match[str]) -> bool:
    """As `is_argument`, if the word that ends in `password` or `pass` is a flag that takes one."""
    flag = match.string[max(0, match.start() - 32) : match.start() + 4].rsplit(maxsplit=1)[-1].lstrip("`'\"(")
    takes_none = flag.startswith(("-no-", "--no-", "--ask-", "--skip-")) or flag.endswith("bypass")
    return flag.startswith("-") and not takes_none and is_argument(match)


def is_random_argument(match: re.Match[str]) -> bool:
    """As `is_argument`, where the flag may mean something else, so that a name such as `shop2` does not count."""
    is_name = re.fullmatch(r"[a-z]+\d*|.*=.*", _value(match)) or _is_words(_value(match))
    return not is_name and is_argument(match) and is_password(match)


def is_login(match: re.Match[str]) -> bool:
    """Whether the second half of `user:password` is secret. A development database's default login is not."""
    is_local = match.string.startswith(("@localhost:", "@localhost/", "@127.0.0.1"), match.end("secret"))
    if len(match["secret"]) < 3 or match["secret"] == match["user"] or (is_local and _is_words(_value(match))):
        return False
    return is_given_password(match)
