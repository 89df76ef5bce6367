"""The linear peers: TF-IDF or one-hot features, with a linear model."""

from functools import partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder


def _with_marks(text: str, separator: str | None) -> str:
    return (separator or "").join(["^", text, "$"])


def _columns(strings: list[str]) -> np.ndarray:
    return np.array(list(map(list, strings)))


def tfidf(longest: int, separator: str | None = None) -> TfidfVectorizer:
    """Give TF-IDF over n-grams of 1 to ``longest`` symbols, with start and end marks."""
    unit = {"analyzer": "word", "token_pattern": r"\S+"} if separator else {"analyzer": "char"}
    marked = partial(_with_marks, separator=separator)
    return TfidfVectorizer(preprocessor=marked, ngram_range=(1, longest), sublinear_tf=True, **unit)


def one_hot(model: BaseEstimator) -> Pipeline:
    return make_pipeline(
        FunctionTransformer(_columns), OneHotEncoder(handle_unknown="ignore"), model
    )
