"""Non-words for experiments, matched to real words, and the statistics to report for them."""

from ._lexicon import lexical_statistics
from ._matching import matched_pseudowords

__all__ = ["lexical_statistics", "matched_pseudowords"]
