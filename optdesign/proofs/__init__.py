"""Enclose an optimum between two rationals, and check such an enclosure."""

from typing import TYPE_CHECKING, Any

from optdesign.proofs.proof import Proof, check_proof

if TYPE_CHECKING:
    from optdesign.proofs.proving import prove

__all__ = ["Proof", "check_proof", "prove"]


def __getattr__(name: str) -> Any:
    # `prove` loads on first use, so that checking a proof imports no solver.
    if name == "prove":
        from optdesign.proofs.proving import prove

        return prove
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
