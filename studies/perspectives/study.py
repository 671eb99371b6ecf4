"""Three readings of one penalty

The diabetes data of Efron et al. (2004), as scikit-learn ships them. A penalty is a prior:
Laplace for the lasso, normal for ridge. It is a budget: the lasso's diamond has corners, where a
coefficient is exactly zero, and the ridge's disc has none. For ridge it is also one linear
solve.

The lasso estimate is the posterior's mode. The posterior's median is never exactly zero.
"""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import survsel


def main(out=Path("survsel-results/perspectives")):
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    out.mkdir(parents=True, exist_ok=True)

    def save(name, plot, *things, size=(6.6, 3.8)):
        figure = Figure(figsize=size, dpi=150, layout="constrained")
        plot(*things, ax=figure.add_subplot())
        figure.savefig(out / f"{name}.png")

    # Bayesian: each λ by marginal likelihood, the priors that they imply, and the posterior.
    cv = survsel.cross_validate(X, y, "gaussian")
    posterior = survsel.bayesian_lasso(X, y, "gaussian", rate="marginal")
    lasso = survsel.explain_fit(cv.path, X, y, posterior.lambda_)
    ridge = survsel.ridge_posterior(X, y, "marginal")
    normal = survsel.implied_prior(
        ridge.lambda_,
        len(y),
        "gaussian",
        l1_ratio=0,
        noise_variance=ridge.noise_variance,
        outcome_sd=y.std(ddof=0),
    )
    save("1_the_two_priors", survsel.plot_priors, lasso.prior, normal)
    save("2_the_posterior", survsel.plot_posterior, posterior)

    # Lagrangian: scores against ±λ, and the loss against each budget.
    sparse = survsel.explain_fit(cv.path, X, y, cv.lambda_1se)
    save("3_scores_at_lambda_1se", survsel.plot_scores, sparse)
    for name, norm, budget in (("4_the_diamond", "l1", 20), ("5_the_disc", "l2", 20**2)):
        surface = survsel.loss_surface(X, y, features=["bmi", "s6"], norm=norm, budget=budget)
        save(name, survsel.plot_contours, surface, size=(5, 5))

    # Matrix form: four routes to the same ridge estimate.
    spent = float(((ridge.coef * X.std(ddof=0)) ** 2).sum())
    solver = survsel.fit_path(X, y, "gaussian", l1_ratio=0, lambdas=[ridge.lambda_], tol=1e-10)
    routes = {
        "Closed form": survsel.ridge_closed_form(X, y, ridge.lambda_).coef,
        "Solver": solver.coef[0],
        "Posterior mean": ridge.coef,
        "Under a budget": survsel.fit_budget(X, y, budget=spent, norm="l2").coef,
    }
    table = pd.DataFrame(routes, index=X.columns)
    table.to_csv(out / "ridge_four_ways.csv")
    return table


if __name__ == "__main__":
    print(main())
