"""What the HMMs of symbols and of frames share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._input.corpus import Corpus
from .._mixins import SequenceTransformerMixin
from .._parameters import NON_NEGATIVE, VERBOSE, integer
from .chain import MAX_STATES, HiddenChain

RULES = {
    "n_states": integer(1, MAX_STATES),
    "n_init": integer(1),
    "max_iter": integer(1),
    "tol": NON_NEGATIVE,
    "verbose": VERBOSE,
}


class HiddenMarkovMixin(ClassNamePrefixFeaturesOutMixin, SequenceTransformerMixin, ABC):
    """The methods that ask about hidden states. A subclass supplies the emissions."""

    @abstractmethod
    def _observations(self, X: Any) -> tuple[Corpus, np.ndarray]:
        """Read sequences as the ``ended`` and ``likelihoods`` that ``HiddenChain`` takes."""

    def transform(self, X: Any) -> np.ndarray:
        """Give each hidden state's filtered probability, averaged along each sequence.

        Parameters
        ----------
        X : collection of sequences
            An empty sequence gives zeros.

        Returns
        -------
        ndarray of shape (n_sequences, n_states)
            Rows sum to 1.
        """
        filtered = self._chain().filter(*self._observations(X), summarise=True)
        return self._indexed(filtered.mean_states, X)

    def decode(self, X: Any) -> list[np.ndarray]:
        """Give the likeliest path of hidden states through each sequence.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length,)
            The number of a state for each step.
        """
        return self._chain().best_paths(*self._observations(X))

    def hidden_activities(self, X: Any) -> list[np.ndarray]:
        """Give the probability of each hidden state at each step, given the whole sequence.

        Parameters
        ----------
        X : collection of sequences
            Whole sequences.

        Returns
        -------
        list of ndarray of shape (length, n_states)
            Rows sum to 1.
        """
        return self._chain().posteriors(*self._observations(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.transmat_)

    def _chain(self) -> HiddenChain:
        check_is_fitted(self)
        return HiddenChain(self.startprob_, self.transmat_)

    def _fit_chain(self, fit_once: Callable[[int, tqdm], Any]) -> Any:
        """Fit hmmlearn's model from each start. Keep the likeliest one's chain, and give it."""
        total = self.n_init * self.max_iter
        with tqdm(total=total, desc=type(self).__name__, disable=not self.verbose) as bar:
            best = fit_once(0, bar)
            for start in range(1, self.n_init):
                model = fit_once(start, bar)
                # Starts often reach one model with its states renumbered. Rounding must not choose.
                if model.log_likelihood > best.log_likelihood + 1e-9:
                    best = model
        self.startprob_, self.transmat_ = best.chain
        self.n_iter_ = best.monitor_.iter
        return best
