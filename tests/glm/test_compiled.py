import subprocess
import sys

SCRIPT = """
import numpy as np, survsel
from survsel.glm.compiled import on_compile
X = np.random.default_rng(0).normal(size=(40, 3))
with on_compile(lambda: print("compiling")):
    survsel.cross_validate(X, survsel.Surv(np.arange(40), np.ones(40)))
print("done")
"""


def test_a_second_process_loads_the_kernels_instead_of_compiling():
    for _ in range(2):
        run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.stdout == "done\n", run.stderr
