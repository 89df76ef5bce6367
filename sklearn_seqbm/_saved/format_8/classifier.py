"""Bringing classifiers from format 7 to format 8."""

from ..entries import Steps

STEPS: Steps = {}
