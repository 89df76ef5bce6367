"""Boltzmann-machine models of sequences, as scikit-learn estimators."""

from ._anomaly.detector import SequenceAnomalyDetector
from ._baselines.gaussian_hmm import GaussianHMMSequenceModel
from ._baselines.generative import GenerativeClassifier
from ._baselines.hmm import HMMSequenceModel
from ._baselines.ngram import NGramSequenceModel
from ._input.sentinels import END, UNKNOWN
from ._mean_field.classifier import MeanFieldStringClassifier
from ._quantizer import FrameQuantizer
from ._rtrbm.frames.bernoulli import BernoulliRTRBM
from ._rtrbm.symbols.sequence_model import RTRBMSequenceModel
from ._tagger.tagger import SequenceTagger

__version__ = "0.2.0"

__all__ = [
    "END",
    "UNKNOWN",
    "BernoulliRTRBM",
    "FrameQuantizer",
    "GaussianHMMSequenceModel",
    "GenerativeClassifier",
    "HMMSequenceModel",
    "MeanFieldStringClassifier",
    "NGramSequenceModel",
    "RTRBMSequenceModel",
    "SequenceAnomalyDetector",
    "SequenceTagger",
]
