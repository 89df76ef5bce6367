"""Readers and fixed features, for symbols and for frames. The classifier and tagger share them."""
