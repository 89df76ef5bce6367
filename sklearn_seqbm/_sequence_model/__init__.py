"""The base class of the sequence models: scoring, the next symbol and constrained sampling."""
