"""The inclusion probabilities of a study's candidates."""

from dataclasses import replace

from survsel.analysis.imputations import Imputations
from survsel.analysis.procedure import Training
from survsel.analysis.splits import Seed, generator
from survsel.data.terms import Term
from survsel.stats.evidence.result import Evidence
from survsel.stats.evidence.weigh import weigh_evidence


def weigh(imputations: Imputations, seed: Seed) -> Evidence:
    """Any number may bend here, so a term of one variable is weighed as that variable alone."""
    training = imputations.training
    cohort, design = training.cohort, training.design
    if not design.terms.are_plain:
        each = tuple(Term(t.inputs) if len(t.inputs) == 1 else t for t in design.terms.each)
        terms = replace(design.terms, each=each)
        X = terms.encode(training.coded)
        training = Training(cohort, replace(design, terms=terms), X)
    straight = {term.name for term in training.design.terms.each if not term.is_plain}
    completed, always = replace(imputations, training=training), set(cohort.constraints.always)
    return weigh_evidence(completed, cohort.outcome, generator(seed), always, straight)
