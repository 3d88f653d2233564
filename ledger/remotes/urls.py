"""Which kind of remote a URL names. A URL is committed, so one that holds a secret is refused."""

import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

from ledger.errors import Refused

_KINDS = "give a folder, a git URL (git+PATH for a local repository) or postgresql://USER@HOST/DATABASE"
_GIT_SCHEMES = ("ssh", "git", "http", "https")
_SCP_LIKE = re.compile(r"[^/\\:]{2,}:")
_PASSWORD_SETTING = re.compile(r"(^|[?&;\s])\w*(password|passwd|pwd|secret|token|_key)\s*=", re.IGNORECASE)
# Generous, since a password may hold an unescaped / or @.
_PASSWORD_BEFORE_HOST = re.compile(r"^([\w+.-]+://)?(?!\[)[^/:]*:(?!//)(?![0-9]+/[^@]*\?).*@")
_TOKEN_AS_USER = re.compile(r"://(gh[a-z]_|github_pat_|glpat-|[0-9a-f]{40}@)")


class Location(NamedTuple):
    kind: Literal["folder", "git", "postgres"]
    address: str


def locate(url: str) -> Location:
    """Classify a remote's URL. A refusal never quotes it, since it may hold a secret."""
    if not url.strip() or url != url.strip() or not url.isprintable():
        raise Refused("The remote's URL is empty, has a space at one end, or holds a control character.", _KINDS)
    address = url.removeprefix("git+")
    scheme = match[1].lower() if (match := re.match(r"([\w+.-]+)://", address)) else None
    is_postgres = scheme in ("postgres", "postgresql")
    if _holds_secret(address):
        remedy = (
            "put it in PGPASSWORD, ~/.pgpass or a service file" if is_postgres else "leave it to a credential helper"
        )
        raise Refused(
            "The remote's URL holds a password or token, which would be committed.", f"take it out, and {remedy}"
        )
    if not address or re.match(r"([\w+.-]+://)?([^/@]*@)?-|[\w+.-]+::", address):
        raise Refused("The remote's URL could be taken for an option or a command.", _KINDS)
    if is_postgres and address == url:
        return Location("postgres", "postgresql://" + address.partition("://")[2])
    if scheme not in (None, "file", *_GIT_SCHEMES):
        raise Refused("No kind of remote has that URL's scheme.", _KINDS)
    if (
        address != url
        or scheme in _GIT_SCHEMES
        or url.rstrip("/").endswith(".git")
        or (not scheme and not is_path(url))
    ):
        return Location("git", address)
    if scheme == "file":
        if not re.match("(localhost)?/", path := url.partition("://")[2]):
            raise Refused("A file:// URL needs a whole path on this machine.", _KINDS)
        from urllib.request import url2pathname

        if not (folder := url2pathname(path.removeprefix("localhost"))).isprintable():
            raise Refused("The remote's URL holds a control character.", _KINDS)
        return Location("folder", folder)
    return Location("folder", url)


def is_path(address: str) -> bool:
    return not _SCP_LIKE.match(address)


def _holds_secret(address: str) -> bool:
    if _PASSWORD_SETTING.search(unquote(address)):
        return True
    return not is_path(address) and bool(_PASSWORD_BEFORE_HOST.match(address) or _TOKEN_AS_USER.search(address))
