"""Opening RTRBMs that were saved in earlier formats."""

from .entries import Saved, set_structural


def migrate_rtrbm(saved: Saved, version: int) -> None:
    if version < 4:
        set_structural(saved, "ngram_order", 0)


def migrate_bernoulli(saved: Saved, version: int) -> None:
    pass
