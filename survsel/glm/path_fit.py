"""One path in the making: the null fit, glmnet's grid, the solver's run, and the relaxed refits."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from operator import neg
from typing import NamedTuple

import numpy as np

from survsel.errors import ConvergenceError, InputError, NoFiniteSolution
from survsel.glm.checks import column_label
from survsel.glm.compression import Compression
from survsel.glm.coordinates import Coordinates, standardised
from survsel.glm.families.base import Family
from survsel.glm.problem import Problem
from survsel.glm.result import Path
from survsel.glm.reweighting import reweighted
from survsel.glm.rotation import Rotation
from survsel.glm.separation import diverging_columns
from survsel.glm.solver.loan import NO_LOAN, Loan
from survsel.glm.solver.path_loop import Stop
from survsel.glm.solver.path_state import RING
from survsel.glm.solver.run import Solver

#: Given λs that lie far apart get up to this many unreported steps between, to keep starts warm.
_MAX_STEPS = 30
#: Below this share of the first λ, a point that cannot be certified is in the saturated tail.
_TAIL = 0.05
_PENALIZE = "λ > 0 and a penalty factor above 0"


class Solutions(NamedTuple):
    """Standardised coefficients by λ. The sequences hold the path's, then any relaxed refits'."""

    lambdas: np.ndarray
    columns: np.ndarray  # the intercept, and then those that are ever in
    beta: Sequence[np.ndarray]
    loss: Sequence[np.ndarray]
    kkt: Sequence[np.ndarray]


@lru_cache(maxsize=8)
def _geometric(ratio: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    return ratio ** (np.arange(count) / max(count - 1, 1)), np.arange(1, count + 1)


class PathFit:
    """The path of `problem` under the weights of `family`, solved as far as has been asked.

    Of the default grid it skips what lies further than one point above `highest`.
    """

    def __init__(
        self,
        problem: Problem,
        family: Family,
        compression: Compression | None,
        loan: Loan = NO_LOAN,
        highest: float = np.inf,
    ) -> None:
        family.check_fittable(problem.intercept)
        self._problem, self.family, self._loan = problem, family, loan
        plain = (compression.coordinates if compression else standardised)(problem, family)
        self.coordinates = coordinates = reweighted(problem, plain)
        penalty = coordinates.penalty
        self._unpenalized = penalty.l1 + penalty.l2 == 0
        given = problem.lambdas
        points = 1 + (problem.n_lambdas if given is None else len(given)) + _MAX_STEPS
        self._solver = self._new_solver(coordinates, points)
        lambda_max = self._fit_null()
        sequence, self._reported = self._sequence(lambda_max, highest)
        self._rotation = None
        # Rotating costs digits, which a λ near the rounding error cannot spare.
        if Rotation.suits(problem) and sequence[-1] > 1e4 * self._solver.floor(1.0):
            self._rotation = Rotation(coordinates)
            narrow = self._rotation.coordinates
            self._solver = self._new_solver(narrow, points)
            self._solver.fit_unpenalized(narrow.penalty.l2 == 0)

        self._solver.path.lambdas[0] = max(lambda_max, sequence[0])
        self._solver.path.lambdas[1 : len(sequence) + 1] = sequence
        #: The λs that the path reports, unless it stops early.
        self.grid = self._solver.path.lambdas[self._reported]
        lag, gain, relative = family.early_stop
        if given is not None:
            lag = 0
        elif problem.penalty != "lasso" or not (problem.limits is None or problem.limits.all()):
            gain = -np.inf  # A lifted penalty, or a limit of 0, can hold the fit still for a time.
        # Ridge's grid starts so high that, beside unpenalized columns, its first gains look final.
        waits = problem.l1_ratio < 1e-3
        self._stop = Stop(self._null_loss, lag, gain, relative, waits, problem.max_features)
        self._refits: list[tuple[np.ndarray, float, float]] = []

    def _new_solver(self, c: Coordinates, points: int) -> Solver:
        widest = 1 if self._problem.group is None else int(c.penalty.size.max())
        return Solver(
            c.z,
            c.family,
            c.offset,
            c.penalty,
            c.start,
            widest,
            points,
            self._problem.tol,
            self._loan,
        )

    def _fit_null(self) -> float:
        """Fit the intercept, then the unpenalized columns. Returns the λ at which others enter."""
        problem, solver = self._problem, self._solver
        intercept = np.zeros(len(self._unpenalized), bool)
        intercept[-1] = True
        self._require(solver.fit_unpenalized(intercept), 0.0)
        self._null_loss = max(float(solver.path.loss[0]), 1e-300)
        pull = np.abs(solver.path.gradient[0, :-1])
        if np.count_nonzero(self._unpenalized[:-1]):
            certified = solver.fit_unpenalized(self._unpenalized)
            # A fold only has to predict, which a fit that is optimal to rounding does.
            if self.family is problem.family or not certified:
                self._refuse_divergence(solver.path.beta[0], self._unpenalized, certified)
            self._require(certified, 0.0)
            # For ridge, glmnet starts from the intercept's fit, except under the Gaussian loss.
            if problem.l1_ratio > 0 or self.family.constant_hessian:
                pull = np.abs(solver.path.gradient[0, :-1])
        if problem.group is not None:
            pull = np.sqrt(np.bincount(problem.group, pull**2)[problem.group] / problem.size[:-1])
        factor = problem.factor * self.coordinates.penalty.certificate_unit[:-1]
        entry = np.divide(pull, factor, out=np.zeros(len(pull)), where=factor > 0)
        return float(entry[entry.argmax()]) / max(problem.l1_ratio, 1e-3)

    def _sequence(self, lambda_max: float, highest: float) -> tuple[np.ndarray, np.ndarray]:
        """The λs to solve, and the points among them that are reported."""
        problem, given = self._problem, self._problem.lambdas
        n, p = problem.X.shape
        if given is None:
            held_out = len(problem.held_out(self.family))
            default = 1e-2 if n - held_out < p else 1e-4
            ratio = default if problem.ratio is None else problem.ratio
            # With nothing to enter, any λ gives the same fit.
            shares, reported = _geometric(max(ratio, 1e-6), problem.n_lambdas)
            given = (lambda_max or 1.0) * shares
            if given[0] <= highest:
                return given, reported
            given = given[np.count_nonzero(given > highest) - 1 :]
            if len(self._loan.guess):
                return given, reported[: len(given)]
        ratio, count = (0.8, _MAX_STEPS) if 4 * p > n or self._solver.penalty.concave else (0.25, 4)
        reported, places, steps = np.arange(1, len(given) + 1), [], []
        if given[0] > ratio * lambda_max and not np.count_nonzero(given[1:] <= ratio * given[:-1]):
            return given, reported
        falling = given.tolist()
        for step in (lambda_max * ratio**power for power in range(1, count + 1)):
            below = bisect_left(falling, -step, key=neg)
            if below == len(given) or step == 0:
                break
            above = falling[below - 1] if below else lambda_max
            if max(falling[below] / step, step / above) < ratio**0.5:
                places.append(below)
                steps.append(step)
        if not steps:
            return given, reported
        return np.insert(given, places, steps), reported + np.searchsorted(places, reported)

    def advance(self, lowest: float = 0.0) -> None:
        """Solve until the path passes λ = `lowest`, or ends."""
        solver = self._solver
        last = min(bisect_left(self.grid, -lowest, key=neg), len(self.grid) - 1) if lowest else -1
        certified = solver.advance(int(self._reported[last]) + 1, self._stop)
        k = solver.solved - certified
        lam = solver.path.lambdas[k]
        if lam == 0 and (self.family is self._problem.family or not certified):
            beta = solver.path.beta[k % RING]
            self._refuse_divergence(beta, np.ones(len(beta), bool), certified)
        if solver.penalty.concave and self.family is self._problem.family and self._ends_finite():
            return
        if certified:
            return
        # Nobody asked for the λs of the default grid, and a fold's last fit can predict for them.
        optional = self._problem.lambdas is None or self.family is not self._problem.family
        top = solver.path.lambdas[0] if self._problem.lambdas is None else self.grid[0]
        late = solver.penalty.concave or lam < _TAIL * top
        self._require(optional and k > self._reported[0] and late, lam)
        solver.ended = True

    def _ends_finite(self) -> bool:
        """End the path where effects that have lost their penalty separate the outcomes, if so."""
        solver, penalty = self._solver, self._solver.penalty
        lambdas, _, _, table, columns = solver.points()

        def at(k: int) -> tuple[np.ndarray, np.ndarray]:
            beta = np.zeros(len(penalty.l1))
            beta[columns] = table[k]
            lifted = np.abs(beta) * penalty.size_per_beta > penalty.concavity * lambdas[k]
            return beta, (lifted & (penalty.fixed_slope == 0)) | self._unpenalized

        def diverges(k: int) -> bool:
            return len(diverging_columns(self.coordinates, *at(k), True)) > 0

        if not diverges(solver.solved - 1):
            return False
        first = bisect_left(range(solver.solved - 1), True, key=diverges)
        if (
            self._problem.lambdas is not None
            or not table[first - 1].astype(bool)[~self._unpenalized[columns]].any()
        ):
            self._refuse_divergence(*at(first), True, "the lasso, which always shrinks")
        solver.solved, solver.ended = first, True
        return True

    def release(self) -> None:
        """Give back the working memory: no more points will be asked for."""
        self._solver.release()

    def solved(self) -> np.ndarray:
        """The reported λs that have been solved so far."""
        return self.grid[: self._reported.searchsorted(self._solver.solved)]

    def aic(self) -> np.ndarray:
        """Of the reported points so far, less a constant."""
        solved, points = self._solver.points(), self._points()
        loss, size = solved.loss[points], np.count_nonzero(solved.beta[points], axis=1)
        misfit = np.log(loss + 1e-300) if self.family.constant_hessian else 2 * loss
        return np.count_nonzero(self.family.weights) * misfit + 2 * size

    def lend(self, count: int) -> Loan:
        """A Hessian for folds that will go about `count` points. This path must be complete."""
        suits = not (self.family.constant_hessian or self._rotation)
        return self._solver.lend(self._points(count)) if suits else NO_LOAN

    def head_start(self, loan: Loan, first: int) -> Loan:
        """For folds that begin at that reported point."""
        if self.family.constant_hessian:
            return loan
        solved, guess = self._solver.points(), np.zeros(len(self._unpenalized))
        guess[solved.columns] = solved.beta[self._reported[first]]
        return loan._replace(start=np.inf, guess=guess)

    def solutions(self, count: int | None = None) -> Solutions:
        """The first `count` points, or all so far; and after them any relaxed refits."""
        problem, solver, points = self._problem, self._solver, self._points(count)
        lambdas, loss, kkt, beta, columns = solver.points()
        lambdas, loss, kkt, beta = lambdas[points], loss[points], kkt[points], beta[points]
        if not (self._rotation or problem.relax):
            return Solutions(lambdas, columns, [beta], [loss], [kkt])
        whole = np.zeros((len(beta), len(solver.penalty.l1)))
        whole[:, columns] = beta
        if self._rotation:
            whole = self._rotation.widen(whole)
            floors = np.array([solver.floor(lam) for lam in lambdas])
            kkt = self._rotation.certify(whole, lambdas, floors)
            self._require(bool((kkt <= problem.tol).all()), lambdas[kkt.argmax()])
        fits = [(whole, loss, kkt)]
        if problem.relax:
            self._relax(whole, loss, kkt)
            refits, losses, kkts = map(np.array, zip(*self._refits, strict=True))
            fits.append((refits, losses, kkts))
        betas, loss_rows, kkt_rows = zip(*fits, strict=True)
        used = np.any([table[:, :-1].any(axis=0) for table in betas], axis=0)
        columns = np.append(len(used), np.flatnonzero(used))
        return Solutions(lambdas, columns, [t.take(columns, 1) for t in betas], loss_rows, kkt_rows)

    def _points(self, count: int | None = None) -> np.ndarray | slice:
        points = self._reported[: self._reported.searchsorted(self._solver.solved)][:count]
        if len(points) == 0:
            raise InputError(
                f"More than max_features={self._problem.max_features} features are in at the "
                f"largest λ, {self.grid[0]:g}. Give a larger λ, or allow more features."
            )
        return slice(1, len(points) + 1) if points[-1] == len(points) else points

    def path(self, count: int | None = None) -> Path:
        """The first `count` points, or all that are solved."""
        solutions = self.solutions(count)
        path = self._report(solutions, 0)
        return replace(path, relaxed=self._report(solutions, 1)) if self._problem.relax else path

    def _report(self, solutions: Solutions, which: int) -> Path:
        problem, sd, beta = self._problem, self.coordinates.sd, solutions.beta[which]
        intercept, columns, values = self.coordinates.restore(problem, solutions.columns, beta)
        coef = np.zeros((len(beta), len(sd)))
        coef[:, columns] = values
        return Path(
            family=self.family.name,
            l1_ratio=problem.l1_ratio,
            lambdas=solutions.lambdas.copy(),
            intercept=intercept,
            coef=coef,
            kkt=solutions.kkt[which].copy(),
            deviance_ratio=1 - solutions.loss[which] / self._null_loss,
            null_deviance=2 * self.family.total_weight * self._null_loss,
            scale=sd if problem.group is None else sd[np.argsort(problem.columns)],
            names=problem.names,
            has_offset=problem.has_offset,
        )

    def _relax(self, beta: np.ndarray, loss: np.ndarray, kkt: np.ndarray) -> None:
        """Refit each new point's columns without penalty; one with no such fit keeps its own."""
        solver = self._new_solver(self.coordinates, 1)
        rows = np.count_nonzero(self.family.weights)
        known: dict[bytes, tuple[np.ndarray, float, float] | None] = {}
        diverged: list[np.ndarray] = []
        for k in range(len(self._refits), len(beta)):
            free = (beta[k] != 0) | self._unpenalized
            key = np.packbits(free).tobytes()
            if key not in known:
                known[key] = None
                if free.sum() - 1 <= rows - 3 and not any(free[bad].all() for bad in diverged):
                    solver.path.beta[0] = beta[k]
                    certified = solver.fit_unpenalized(free)
                    refit = solver.path.beta[0].copy()
                    if certified and not len(
                        diverging_columns(self.coordinates, refit, free, True)
                    ):
                        known[key] = (refit, solver.path.loss[0], solver.path.kkt[0])
                    else:
                        diverged.append(free)
            self._refits.append(known[key] or (beta[k], loss[k], kkt[k]))

    def _refuse_divergence(
        self, beta: np.ndarray, free: np.ndarray, certified: bool, fix: str = _PENALIZE
    ) -> None:
        problem = self._problem
        columns = problem.columns[diverging_columns(self.coordinates, beta, free, certified)]
        if len(columns):
            labels = ", ".join(column_label(problem.names, j) for j in columns[:5])
            more = f" and {len(columns) - 5} more" if len(columns) > 5 else ""
            which = (
                f"column {labels} separates"
                if len(columns) == 1
                else f"columns {labels}{more} separate"
            )
            raise NoFiniteSolution(
                f"There is no finite solution without a penalty: {which} the outcomes, so the "
                f"likelihood keeps rising as the effect grows. Use {fix}, or leave it out.",
                tuple(columns.tolist()),
            )

    def _require(self, certified: bool, lam: float) -> None:
        if not certified:
            raise ConvergenceError(
                f"The fit near λ = {lam:.4g} could not be certified to tol={self._problem.tol:g}. "
                "Use larger λs or a larger tol, and look for extreme values in X or the offset."
            )
