"""The steps from format 7 to format 8."""

from . import classifier, counts, detector, rtrbm

STEPS = classifier.STEPS | counts.STEPS | detector.STEPS | rtrbm.STEPS
