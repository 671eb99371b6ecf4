"""Run `survsel.select` on simulated cohorts, and compare its claims with the truth.

    python -m studies.simulation.study                # from the repository's root

Each finished cohort is appended to results.csv, and a rerun carries on from there.
"""

import argparse
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance, r2_score, roc_auc_score

import survsel
from studies.simulation.scenarios import SCENARIOS
from survsel.glm.concordance import concordance

RESULTS = Path(__file__).with_name("results.csv")
FIRST_SEED = 10_000  # lower seeds were used while developing the methods


@cache
def unseen_patients(name: str) -> pd.DataFrame:
    return SCENARIOS[name].draw(SCENARIOS[name].test_patients, np.random.default_rng(2**32))


def true_performance(name: str, model: survsel.Model) -> float:
    """The fitted model's C, AUC, R² or deviance explained on a large test set."""
    family, test = SCENARIOS[name].family, unseen_patients(name)
    predicted = model.predict(test)
    if family == "cox":
        y = survsel.Surv(test["days"], test["died"])
        return concordance(y, predicted["linear_predictor"].to_numpy())
    if family == "binomial":
        return roc_auc_score(test["y"], predicted["linear_predictor"])
    if family == "gaussian":
        return r2_score(test["y"], predicted["mean"])
    null = mean_poisson_deviance(test["y"], test["years"] * test["y"].sum() / test["years"].sum())
    return 1 - mean_poisson_deviance(test["y"], predicted["mean"]) / null


def run_cohort(name: str, seed: int, **settings: object) -> dict[str, object]:
    """One cohort's row of results.csv."""
    scenario = SCENARIOS[name]
    rng = np.random.default_rng([seed, list(SCENARIOS).index(name)])
    frame = scenario.draw(scenario.patients, rng)
    result = survsel.select(
        frame, **scenario.settings, seed=seed, jobs=1, no_compare=True, simulated=True, **settings
    )
    real, selected, stable = scenario.real, set(result.selected), set(result.stable)
    significant = {v for v, p in result.inference.p_values.items() if p is not None and p < 0.05}
    intervals = [
        (e.variable, e.low <= truth <= e.high)
        for e in result.inference.effects
        if e.estimate is not None
        for truth in [scenario.effects.get(e.column, 0) - scenario.effects.get(e.reference, 0)]
    ]
    score = result.performance.main

    def percentages(variables: set[str]) -> str:
        """Selection frequencies from 50% up, so that other thresholds can be tried afterwards."""
        frequencies = sorted(result.features[v].frequency for v in variables)
        return "|".join(f"{100 * f:.0f}" for f in frequencies if f >= 0.5)

    return {
        "scenario": name,
        "seed": seed,
        "events": result.events,
        "apparent": score.apparent,
        "validated": score.validated,
        "low": score.low,
        "high": score.high,
        "truth": true_performance(name, result.model),
        "noise_selected": len(selected - real),
        "noise_stable": len(stable - real),
        "real_selected": len(selected & real),
        "real_selected_stable": len(selected & stable & real),
        "noise_frequencies": percentages(set(result.features) - real),
        "real_selected_frequencies": percentages(selected & real),
        "mean_frequency": result.stability.mean_size / len(result.features),
        "method": result.inference.method,
        "noise_significant": len(significant - real),
        "real_significant": len(significant & real),
        "intervals": len(intervals),
        "covered": sum(covers for _, covers in intervals),
        "real_intervals": sum(variable in real for variable, _ in intervals),
        "real_covered": sum(covers for variable, covers in intervals if variable in real),
        "failed_resamples": result.stability.resamples.failed + result.performance.resamples.failed,
    }


def summarise(rows: pd.DataFrame) -> dict[str, float]:
    """One scenario's figures; NaN where it has none."""
    total, real = rows.sum(numeric_only=True), len(SCENARIOS[rows["scenario"].iloc[0]].real)

    def ratio(top: float, bottom: float) -> float:
        return top / bottom if bottom else np.nan

    return {
        "cohorts": len(rows),
        **rows[["events", "apparent", "validated", "truth"]].astype(float).mean(),
        "bias": (rows["validated"] - rows["truth"]).mean(),
        "truth_covered": rows["truth"].between(rows["low"], rows["high"]).mean(),
        **rows[["noise_selected", "noise_stable"]].mean(),
        "noise_ratio": ratio(total["noise_stable"], total["noise_selected"]),
        "real_selected": ratio(total["real_selected"], real * len(rows)),
        "real_stable": ratio(total["real_selected_stable"], total["real_selected"]),
        "debiased": (rows["method"] == "debiased").mean(),
        "family_wise_error": (rows["noise_significant"] > 0).mean(),
        "power": ratio(total["real_significant"], real * len(rows)),
        "coverage": ratio(total["covered"], total["intervals"]),
        "real_coverage": ratio(total["real_covered"], total["real_intervals"]),
        "failed_resamples": total["failed_resamples"],
    }


# Key of `summarise`: heading, format, goal.
LINES = {
    "cohorts": ("Cohorts", ".0f", "≥ 200"),
    "events": ("Events", ".0f", ""),
    "apparent": ("Apparent performance", ".3f", ""),
    "validated": ("Validated performance", ".3f", "noise: 0.50 ± 0.02"),
    "truth": ("True performance", ".3f", ""),
    "bias": ("Validated − true", "+.3f", "C, AUC: within 0.02"),
    "truth_covered": ("Its interval covers the truth", ".1%", "C, AUC: ≥ 90%"),
    "noise_selected": ("Noise features selected", ".2f", ""),
    "noise_stable": ("Noise features stable", ".2f", "≤ 1"),
    "noise_ratio": ("Noise stable ÷ noise selected", ".1%", "< 20%"),
    "real_selected": ("Real effects selected", ".1%", ""),
    "real_stable": ("Of those, stable", ".1%", "150 × 48: ≥ 50%; 400 × 20: ≥ 85%"),
    "debiased": ("Cohorts with debiased inference", ".0%", ""),
    "family_wise_error": ("Cohorts with a noise p < 0.05", ".1%", "≤ 7%"),
    "power": ("Real effects with p < 0.05", ".1%", ""),
    "coverage": ("Effect intervals cover", ".1%", "92–99%"),
    "real_coverage": ("Those of real effects alone", ".1%", ""),
    "failed_resamples": ("Resamples that failed", ".0f", ""),
}


def table(results: pd.DataFrame) -> str:
    """The Markdown table of docs/simulation.md."""
    names = [name for name in SCENARIOS if name in set(results["scenario"])]
    figures = [summarise(results[results["scenario"] == name]) for name in names]
    lines = [["Simulated", "Goal", *(SCENARIOS[name].label for name in names)]]
    lines.append(["---", "---", *["---:"] * len(names)])
    for key, (heading, form, goal) in LINES.items():
        cells = ["–" if np.isnan(f[key]) else format(f[key], form) for f in figures]
        lines.append([heading, goal, *(cell.replace("-", "−") for cell in cells)])
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cohorts", type=int, default=200, help="for each scenario")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--results", type=Path, default=RESULTS, help="the CSV file to add to")
    options = parser.parse_args()
    file, done = options.results, set()
    if file.exists():
        done = set(pd.read_csv(file)[["scenario", "seed"]].itertuples(index=False, name=None))
    for seed in range(options.first_seed, options.first_seed + options.cohorts):
        for name in options.scenarios:
            if (name, seed) not in done:
                started = time.process_time()
                row = pd.DataFrame([run_cohort(name, seed)]).round(5)
                row.to_csv(file, mode="a", header=not file.exists(), index=False)
                print(f"{name} {seed}: {time.process_time() - started:.1f} s", file=sys.stderr)
    print(table(pd.read_csv(file)))


if __name__ == "__main__":
    main()
