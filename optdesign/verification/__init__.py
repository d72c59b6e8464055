"""A verdict on anyone's allocation."""

from optdesign.verification.judging import verify
from optdesign.verification.verdict import Term, Verdict

__all__ = ["Term", "Verdict", "verify"]
