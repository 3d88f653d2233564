"""Text functions for `cli`, which may not import `projections` itself."""

from projections.quoting import quote_argument
from projections.text import clip, count_tokens, labelled, minute, one_line, plural, speaker, visible, with_ground

__all__ = [
    "clip",
    "count_tokens",
    "labelled",
    "minute",
    "one_line",
    "plural",
    "quote_argument",
    "speaker",
    "visible",
    "with_ground",
]
