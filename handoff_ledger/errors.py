"""The errors of the public API. Each has a `message` and a `remedy`."""

from ledger.errors import Broken, HandoffError, Malformed, NotFound, Refused, Unavailable
from ledger.errors import TooLarge as TooLarge
from ledger.git_refusals import REFUSES as REFUSES
from ledger.git_refusals import raise_refusal as raise_refusal
from ledger.git_refusals import refusal_warnings as refusal_warnings

__all__ = ["Broken", "HandoffError", "Malformed", "NotFound", "Refused", "Unavailable"]
