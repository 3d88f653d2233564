"""Long results, a page at a time. The rest is kept, so that a write between two pages cannot shift them."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from handoff_ledger.errors import HandoffError, NotFound

# No token is shorter than a byte, so in any script this and its last line fit the smallest cap: Codex's 10,000 tokens.
PAGE_BYTES = 9800
_KEPT = 16


class Pager:
    def __init__(self, count_redactions: Callable[[], object]) -> None:
        self._results: dict[str, list[str]] = {}
        self._count_redactions = count_redactions
        self._redactions: object = None

    def first(self, text: str) -> str:
        pages = _split(text)
        if len(pages) < 2:
            return text
        self._forget_if_redacted()
        key = os.urandom(3).hex()
        self._results[key] = pages
        if len(self._results) > _KEPT:
            del self._results[next(iter(self._results))]
        return self._page(key, 1)

    def later(self, name: object) -> str | None:
        """Return the kept page of that name, or None if `name` is not a page's name."""
        named = re.fullmatch("page-([0-9]{1,6})-([0-9a-f]{6})", name) if isinstance(name, str) else None
        if named is None:
            return None
        self._forget_if_redacted()
        if not 1 <= int(named[1]) <= len(self._results.get(named[2], ())):
            raise NotFound(f"{name} is not a page that is still kept.", "repeat the call that gave the first page")
        return self._page(named[2], int(named[1]))

    def _forget_if_redacted(self) -> None:
        before, self._redactions = self._redactions, None
        with suppress(HandoffError):  # a long error about a broken ledger has pages too
            self._redactions = self._count_redactions()
        if self._redactions != before:
            self._results.clear()

    def _page(self, key: str, number: int) -> str:
        pages = self._results[key]
        onward = f' Next: show(what="page-{number + 1}-{key}")' if number < len(pages) else ""
        return f"{pages[number - 1]}\n[Page {number} of {len(pages)}.{onward}]"


def without_footer(page: str) -> str:
    return re.sub(r"\n\[Page \d+ of \d+\..*\]\Z", "", page)


def _split(text: str) -> list[str]:
    data, start, pages = text.encode(errors="replace"), 0, []
    while start < len(data):
        end = start + PAGE_BYTES
        if end < len(data):
            end = data.rfind(b"\n", start + PAGE_BYTES // 2, end) + 1 or end
        page = data[start:end].decode(errors="ignore")  # a character that was cut in two starts the next page
        pages.append(page)
        start += len(page.encode())
    return pages
