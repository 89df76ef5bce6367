"""Test losses on long sequences and a large vocabulary, and how well samples close their brackets.

    python examples/benchmarks/long_sequences.py --data DIR

The peers are tuned on 15% of the training rows. The n-gram is then fitted again on every row.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from _data import Split, hold_out, labelled
from threadpoolctl import threadpool_limits

from sklearn_seqbm import NGramSequenceModel, RTRBMSequenceModel

SETS = {"molecules": None, "questions": " ", "binding_sites": None, "system_calls": " "}
"""The separator of each."""
ORDERS = [*range(2, 13), 16, 20, 24]
MAX_LSTM_EPOCHS = 30
N_SAMPLES = 2000


def closes_its_brackets(smiles: str) -> bool:
    """Say whether a molecule's round and square brackets are all closed, in the right order."""
    stack = []
    for letter in smiles:
        if letter in "([":
            stack.append(")" if letter == "(" else "]")
        elif letter in ")]" and not (stack and stack.pop() == letter):
            return False
    return not stack


def measures(model: NGramSequenceModel | RTRBMSequenceModel, split: Split, name: str) -> str:
    result = f"{np.log(model.perplexity(split.test)):.3f} nats"
    if name == "molecules":
        samples = model.sample(N_SAMPLES, max_length=1000, random_state=0)
        result += f"; {np.mean(list(map(closes_its_brackets, samples))):.1%} of samples close"
    return result


def rtrbm(split: Split, name: str) -> str:
    model = RTRBMSequenceModel(separator=split.separator, handle_unknown="ignore", random_state=0)
    return measures(model.fit(split.train), split, name)


def ngram(split: Split, name: str) -> str:
    fitting, held = hold_out(split.train)
    reading = {"separator": split.separator, "handle_unknown": "ignore"}
    models = [NGramSequenceModel(order, **reading) for order in ORDERS]
    best = max(models, key=lambda model: model.fit(fitting).score(held))
    return f"{measures(best.fit(split.train), split, name)}; order {best.order}"


def lstm(split: Split, name: str) -> str:
    from _lstm import LSTM

    fitting, held = map(split.tokens, hold_out(split.train))
    model = LSTM(fitting, 256)
    lowest, result = np.inf, ""
    epochs = islice(model.descend(fitting, held, 16, is_long=True), MAX_LSTM_EPOCHS)
    for epoch, (_, loss) in enumerate(epochs, 1):
        if loss < lowest:
            lowest = loss
            result = f"{model.loss(split.tokens(split.test), 16):.3f} nats; epoch {epoch}"
    return result


MODELS = {model.__name__: model for model in (rtrbm, ngram, lstm)}


def rows(folder: Path, sets: list[str], models: list[str]) -> Iterator[str]:
    for name in sets:
        split = labelled(folder, name)._replace(separator=SETS[name])
        for model in models:
            yield f"| {name} | {model} | {MODELS[model](split, name)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    print("| set | model | test loss |\n|---|---|---|")
    with threadpool_limits(1):
        for line in rows(options.data, options.sets, options.models):
            print(line, flush=True)


if __name__ == "__main__":
    main()
