"""The flat store of sequences, against plain lists."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.models import corpus_of


@given(st.lists(st.lists(st.integers(0, 9), max_size=5), min_size=1, max_size=8), st.data())
def test_taking_rows_matches_indexing_a_list(sequences, data):
    rows = data.draw(st.lists(st.integers(-len(sequences), len(sequences) - 1), max_size=12))
    taken = corpus_of(sequences).take(np.array(rows, int))
    assert [part.tolist() for part in taken.split(taken.codes)] == [sequences[row] for row in rows]
