"""Full-batch conjugate gradient, in the form of Polak and Ribière. An epoch is a line search.

References
----------
Nocedal and Wright (2006). Numerical Optimization, second edition, section 5.2.
"""

import math
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from scipy.optimize import line_search

from .._compute.threads import Threads
from .layout import Weights
from .objective import Objective
from .optimizer import Evaluator
from .rows import Rows
from .schedule import Epoch, Schedule

_LEAST_GRADIENT = 1e-5
_CURVATURE = 0.4  # Wolfe's second constant. Conjugate directions need it below a half.


def descend_by_line_searches(
    objective: Objective,
    schedule: Schedule,
    start: Weights,
    fitting: Rows,
    held: Rows | None,
    rows: Rows,
    run: Threads,
) -> Iterator[Epoch]:
    """Do what ``loop.descend`` does. Each stage also ends at a minimum."""
    evaluator = Evaluator(objective, run)
    best = start
    unexposed = None
    is_cut_short = False
    n_final = schedule.max_iter

    if held is not None:
        held_shards = objective.shards(held, None, 0)
        lowest = math.inf
        searches = islice(_line_searches(evaluator, start, fitting), schedule.max_held_out_epochs)
        for n_done, (loss, flat) in enumerate(searches, 1):
            held_loss = evaluator.validate(objective.device.floats(flat), held_shards, held)
            weights = objective.layout.views(flat)
            if held_loss < lowest or n_done == 1 or not schedule.early_stopping:
                lowest = held_loss
                best = unexposed = weights
                n_useful = n_done
            has_stalled = n_done - n_useful >= schedule.patience
            is_last = n_done == schedule.max_held_out_epochs
            is_cut_short = schedule.early_stopping and is_last and not has_stalled
            yield Epoch(loss, held_loss, weights, best, unexposed, is_cut_short)
            if has_stalled:
                break
        n_final = schedule.max_iter - n_done
        if schedule.early_stopping:
            n_final = schedule.n_final_epochs(n_done, n_useful)

    for loss, flat in islice(_line_searches(evaluator, best, rows), n_final):
        weights = objective.layout.views(flat)
        yield Epoch(loss, math.nan, weights, weights, unexposed, is_cut_short)


def _line_searches(
    evaluator: Evaluator, start: Weights, rows: Rows
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the loss and the flat weights after each line search, at least once, to a minimum."""
    shards = evaluator.objective.shards(rows, None, 0)
    mass = evaluator.objective.mass(rows)

    @lru_cache(maxsize=1)  # SciPy asks for the loss and the gradient of a point in two calls.
    def evaluate(point: bytes) -> tuple[float, np.ndarray]:
        return evaluator.loss_and_gradient(np.frombuffer(point), shards, mass)

    flat = evaluator.objective.layout.pack(start).astype(np.float64)
    loss, gradient = evaluate(flat.tobytes())
    earlier_loss = loss + np.linalg.norm(gradient) / 2  # Makes the first step about 1 long.
    direction = -gradient
    has_moved = False
    while np.abs(gradient).max(initial=0) > _LEAST_GRADIENT:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*line search")
            step = line_search(
                lambda point: evaluate(point.tobytes())[0],
                lambda point: evaluate(point.tobytes())[1],
                flat,
                direction,
                gradient,
                loss,
                earlier_loss,
                c2=_CURVATURE,
            )[0]
        if step is None or not evaluate((flat + step * direction).tobytes())[0] < loss:
            if np.array_equal(direction, -gradient):
                break
            direction = -gradient
            earlier_loss = loss + np.linalg.norm(gradient) / 2
            continue

        flat = flat + step * direction
        earlier_loss = loss
        earlier_gradient = gradient
        loss, gradient = evaluate(flat.tobytes())
        memory = gradient @ (gradient - earlier_gradient) / (earlier_gradient @ earlier_gradient)
        direction = max(memory, 0) * direction - gradient
        if direction @ gradient >= 0:
            direction = -gradient
        has_moved = True
        yield float(loss), flat.astype(np.float32)
    if not has_moved:
        yield float(loss), flat.astype(np.float32)
