"""Performance in parts of the cohort: subgroups out of fold, and centres left out in turn."""

from collections.abc import Iterator, Sequence

import numpy as np

from survsel.analysis.evaluation import Score, evaluate, pool_scores
from survsel.analysis.omissions import Omissions
from survsel.analysis.plan import Plan
from survsel.analysis.records import Centres, Part
from survsel.analysis.splits import Seed, Stream, shortfall
from survsel.data.findings import Finding, listing
from survsel.data.records import Cohort, Grouping
from survsel.model.predicted import Predicted
from survsel.outcomes import Outcome
from survsel.parallel import Failure, Task


def _why_unscored(outcome: Outcome) -> str | None:
    if (short := shortfall(outcome)) is None:
        return None
    _, need, what = short
    return f"fewer than {need} {what}"


def _part(plan: Plan, rows: np.ndarray, predicted: Predicted | Failure | None) -> Part:
    """`predicted` is for these rows alone."""
    outcome = plan.cohort.outcome.take(rows)
    blank = {measure.key: Score(measure) for measure in plan.scorer.measures}
    reason = predicted.reason if isinstance(predicted, Failure) else _why_unscored(outcome)
    if reason or not isinstance(predicted, Predicted):
        return Part(None, None, blank, reason)
    found = evaluate(plan.scorer.within_follow_up(outcome), predicted, Omissions(), smooth=False)
    return Part(len(outcome), outcome.events, blank | found.scores)


def subgroups(plan: Plan, predicted: Predicted) -> dict[str, dict[str, Part]]:
    return {
        column: {
            level: _part(plan, rows, predicted.take(rows))
            for level, rows in grouping.rows().items()
        }
        for column, grouping in plan.cohort.subgroups.items()
    }


def _scored_centres(cohort: Cohort) -> dict[str, np.ndarray]:
    each = {} if cohort.centres is None else cohort.centres.rows()
    return {
        name: rows for name, rows in each.items() if not _why_unscored(cohort.outcome.take(rows))
    }


def centre_tasks(plan: Plan) -> list[Task]:
    return [
        Task(_left_out, (rows, plan.seed(Stream.CENTRE, k)), 3)
        for k, rows in enumerate(_scored_centres(plan.cohort).values())
    ]


def _left_out(plan: Plan, rows: np.ndarray, seed: Seed) -> Predicted:
    """A patient who was seen in two centres is not trained on when either is left out."""
    cohort, patient = plan.cohort, plan.cohort.outcome.patient
    fitted = plan.procedure.fit(cohort.take(~np.isin(patient, patient[rows])), seed)
    return fitted.predictions(cohort.take(rows))


def centres(plan: Plan, results: Sequence[Predicted | Failure]) -> Centres | None:
    """`results` are those of `centre_tasks`."""
    grouping: Grouping | None = plan.cohort.centres
    if grouping is None:
        return None
    predicted = dict(zip(_scored_centres(plan.cohort), results, strict=True))
    each = {name: _part(plan, rows, predicted.get(name)) for name, rows in grouping.rows().items()}
    return Centres(grouping.name, each, pool_scores([part.scores for part in each.values()]))


def findings(groups: dict[str, dict[str, Part]], found: Centres | None) -> Iterator[Finding]:
    for column, parts in (groups | ({found.column: found.each} if found else {})).items():
        for note in dict.fromkeys(part.note for part in parts.values() if part.note):
            levels = listing([level for level, part in parts.items() if part.note == note])
            message = f"In '{column}', no performance is given for {levels}: {note.rstrip('.')}."
            yield Finding("unscored_group", (column,), message)
