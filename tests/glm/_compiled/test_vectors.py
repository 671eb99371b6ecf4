"""The hand-shaped loops and the updated factor, against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit

from survsel.glm._compiled import vectors
from survsel.glm._compiled.compiler import KernelCompiler
from survsel.glm.solver import cholesky

compiled = njit(pipeline_class=KernelCompiler, _nrt=False)


@compiled
def both_products(sums, weights, table, rows, given, which):
    vectors.dot_rows(sums, table, rows, given, which, (8, 40))
    vectors.add_rows(weights, table, rows, given, which, (8, 40))
    return vectors.breadth(which.size)


@compiled
def both_ways(forwards, backwards, a):
    return vectors.accumulate(forwards, a, 1.0), vectors.accumulate_backwards(backwards, a, 2.0)


@compiled
def extend_remove_solve(s, done, k, place, v, count, scratch):
    cholesky.extend(s, 0, done, count, scratch)
    cholesky.extend(s, done, k, count, scratch)
    cholesky.remove(s, k, place, scratch)
    cholesky.solve(s, v, count, scratch)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_products_of_any_number_of_rows_and_vectors(dtype):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(20, 48)).astype(dtype)
    for count, many in np.ndindex(12, 8):
        rows, which = rng.permutation(20)[:count], rng.permutation(9)[: many + 1]
        given, sums, weights = rng.normal(size=(9, 48)), np.ones(96), rng.normal(size=96)
        result, part = given.copy(), table[rows, 8:40]
        breadth = both_products(sums, weights.copy(), table, rows, result, which)
        sums, weights = (flat.reshape(-1, breadth)[:count, : many + 1] for flat in (sums, weights))
        np.testing.assert_allclose(sums, 1 + part @ given[which, 8:40].T, atol=1e-13)
        given[which, 8:40] += weights.T @ part
        np.testing.assert_allclose(result, given, atol=1e-13)


def test_running_sums_of_any_length():
    for length in range(27):
        a = np.arange(length) ** 2.0
        forwards, backwards = np.empty((2, length))
        assert both_ways(forwards, backwards, a) == (1 + a.sum(), 2 + a.sum())
        np.testing.assert_array_equal(forwards, 1 + a.cumsum())
        np.testing.assert_array_equal(backwards, 2 + a[::-1].cumsum()[::-1])


@pytest.mark.parametrize("k", [2, 8, 9, 33, 70, 600])
def test_the_factor_follows_columns_in_and_out(k):
    rng = np.random.default_rng(k)
    M = np.cov(rng.normal(size=(k, 3 * k)))
    for done, place in ((0, 0), (k - 1, k - 1), rng.integers(k, size=2)):
        s, scratch = (np.full((r, cholesky.width(k)), np.nan) for r in (k, cholesky.SCRATCH_ROWS))
        s[:, :k], v = M, rng.normal(size=k - 1) * (np.arange(k - 1) >= done // 2)
        extend_remove_solve(s, done, k, place, v, np.arange(k + 8), scratch)
        smaller = np.delete(np.delete(M, place, 0), place, 1)
        np.testing.assert_allclose(smaller @ scratch[0, : k - 1], v, atol=1e-8)


def test_they_hold_on_a_processor_with_the_narrowest_registers_and_with_bounds_checked():
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not narrowest"]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
