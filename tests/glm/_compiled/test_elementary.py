import numpy as np
from numba import njit

from survsel.glm._compiled.compiler import KernelCompiler
from survsel.glm._compiled.elementary import exp, log


def apply_both(x, positive):
    compiled = njit(pipeline_class=KernelCompiler)
    exp_of, log_of = compiled(lambda v: exp(v)), compiled(lambda v: log(v))
    return np.array([exp_of(v) for v in x]), np.array([log_of(v) for v in positive])


def test_exp_and_log_keep_full_relative_precision_and_pass_nan_on():
    x = np.append(np.linspace(-708, 709, 20001), [-709, -np.inf, np.nan])
    positive = np.append(np.geomspace(1e-300, 1e300, 20001), 1 + np.geomspace(1e-15, 1, 100))
    exps, logs = apply_both(x, positive)
    np.testing.assert_allclose(exps[:-3], np.exp(x[:-3]), rtol=1e-15)
    np.testing.assert_array_equal(exps[-3:], [0, 0, np.nan])
    np.testing.assert_allclose(logs, np.log(positive), rtol=1e-15)
