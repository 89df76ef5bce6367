"""Sharing work among threads, and leaving jobs to them."""

import multiprocessing
import os
import sys
import threading
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

from sklearn_seqbm._compute.device import open_device
from sklearn_seqbm._compute.threads import open_threads, serial_blas
from sklearn_seqbm._training.objective import Scratch


@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_each_job_runs_once_and_results_keep_their_order(n_threads):
    jobs = [Mock(return_value=i) for i in range(20)]
    with open_threads(n_threads) as run:
        finish = run.begin(jobs)
        assert run(abs, range(0, -9, -1)) == list(range(9))
    assert finish() == finish() == list(range(20))
    assert {job.call_count for job in jobs} == {1}


def test_the_caller_does_not_wait_for_a_busy_helper():
    started, released = threading.Event(), threading.Event()

    def hold_the_helper():
        started.set()
        return released.wait(30)

    with open_threads(2) as run:
        finish = run.begin([hold_the_helper, released.set])
        assert started.wait(30)
        assert run(lambda _: threading.get_ident(), range(4)) == [threading.get_ident()] * 4
        assert finish() == [True, None]


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_failure_reaches_the_caller(n_threads):
    with open_threads(n_threads) as run:
        with pytest.raises(ValueError, match="seven"):
            run(int, ["6", "seven", "8"])
        with pytest.raises(ValueError, match="seven"):
            run.begin([int, partial(int, "seven")])()


def test_a_thread_reuses_its_own_scratch_and_no_other():
    scratch, both_working = Scratch(open_device("cpu", 2)), threading.Barrier(2)

    def borrow_twice(_):
        both_working.wait(30)
        return scratch("states", 8, 16), scratch("states", 5, 16)

    with open_threads(2) as run:
        mine, theirs = run(borrow_twice, range(2))
    assert np.shares_memory(*mine)
    assert np.shares_memory(*theirs)
    assert not np.shares_memory(mine[0], theirs[0])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_limits_blas_leaves_the_child_free():
    holding, forked = threading.Event(), threading.Event()

    def predict():
        with serial_blas:
            with serial_blas._lock:
                holding.set()
                forked.wait(0.2)
            forked.wait(30)

    def child():
        with serial_blas:
            pass
        sys.exit(len(serial_blas._users))

    thread = threading.Thread(target=predict)
    thread.start()
    assert holding.wait(30)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    forked.set()
    thread.join()
    process.join(10)
    assert process.exitcode == 0
