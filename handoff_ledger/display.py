"""What a way in needs to show an agent's words safely and briefly."""

from projections.quoting import quote_argument
from projections.text import clip, count_tokens, minute, one_line, plural, visible
from projections.views.wording import speaker

__all__ = ["clip", "count_tokens", "minute", "one_line", "plural", "quote_argument", "speaker", "visible"]
