"""`--curve` and `--interaction`: a cohort's candidates, expanded into more terms."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from survsel.data import limits
from survsel.data.constraints import candidates_named, constraints, extended
from survsel.data.findings import Finding, counted, listing, option
from survsel.data.io.table import RawTable
from survsel.data.records import Cohort
from survsel.data.splines import LEAST_VALUES
from survsel.data.terms import Curve, Interaction, Term, Terms
from survsel.errors import InputError

if TYPE_CHECKING:
    from survsel.settings import Settings

MOST_INTERACTIONS = 20_000
_Pairs = dict[tuple[str, str], bool]  # whether the two were named, without a wildcard


def expand(table: RawTable, cohort: Cohort, settings: "Settings") -> tuple[Cohort, list[Finding]]:
    """The cohort with all its terms and their constraints, and what a wildcard had to skip."""
    forced = [text for text in settings.always if _is_product(table, text)]
    kept = _pairs(table, cohort, forced, "--always")
    fixed = constraints(table, cohort.terms, with_forced_columns(table, settings))
    cohort, findings = replace(cohort, constraints=fixed), list[Finding]()
    if not (settings.curve or settings.interaction or kept):
        return cohort, findings

    pairs = _pairs(table, cohort, settings.interaction, "--interaction", kept)
    products = list(_products(cohort, pairs, findings))
    curves = _curves(table, cohort, settings.curve, findings)
    names = [term.name for term in products if term.parents in kept or term.parents[::-1] in kept]
    cohort = replace(cohort, constraints=replace(fixed, always=(*fixed.always, *names)))
    cohort = with_terms(cohort, curves, products)
    terms = cohort.terms
    limits.check_size("The design, with its curves and interactions,", cohort.n, len(terms.columns))
    for labels in (terms.names, terms.columns):
        if twice := [name for name, count in Counter(labels).items() if count > 1]:
            raise InputError(f"Two terms would both be called {listing(twice)}. Rename a column.")
    return cohort, findings


def with_forced_columns(table: RawTable, settings: "Settings") -> "Settings":
    """With each `--always A:B` replaced by its two sides."""
    sides = (
        _sides(table, t, "--always") if _is_product(table, t) else [t] for t in settings.always
    )
    return replace(settings, always=tuple(pattern for each in sides for pattern in each))


def with_terms(cohort: Cohort, curves: Collection[str], added: Iterable[Term] = ()) -> Cohort:
    each = (Curve(term.inputs) if term.name in curves else term for term in cohort.terms.each)
    terms = Terms(cohort.schema, (*each, *added))
    return replace(cohort, terms=terms, constraints=extended(cohort, terms))


def bendable(cohort: Cohort) -> list[str]:
    """The numbers that are lines, and have values enough for a curve."""
    names = [t.name for t in cohort.terms.each if t.is_plain and t.inputs[0].kind == "number"]
    columns = np.array(cohort.schema.positions(names), dtype=int)
    counts = _distinct(cohort.values[: 8 * LEAST_VALUES, columns])  # which settles most of them
    few = counts < LEAST_VALUES
    counts[few] = _distinct(cohort.values[:, columns[few]])
    return [name for name, count in zip(names, counts, strict=True) if count >= LEAST_VALUES]


def _distinct(values: np.ndarray) -> np.ndarray:
    return 1 + (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0)


def _curves(
    table: RawTable, cohort: Cohort, patterns: Iterable[str], findings: list[Finding]
) -> set[str]:
    able, curves, lines = set(bendable(cohort)), set[str](), list[str]()
    for pattern in patterns:
        names = candidates_named(table, cohort.terms, [pattern], "--curve")
        numbers = [name for name in names if cohort.terms[name].inputs[0].kind == "number"]
        if not numbers:
            raise InputError(
                f"--curve needs a number, and {listing(names)} "
                f"{'has' if len(names) == 1 else 'have'} levels, each with an effect of its own "
                "already. Leave it out of --curve."
            )
        if able.isdisjoint(numbers):
            most = _distinct(cohort.values[:, cohort.schema.positions(numbers)]).max()
            raise InputError(
                f"--curve needs at least {LEAST_VALUES} different values, and {listing(numbers)} "
                f"{'has only' if len(numbers) == 1 else 'have at most'} {most}. Give each value "
                f"its own effect with {option('--categorical', numbers[0])}, or leave it a line."
            )
        curves |= able.intersection(numbers)
        lines += [name for name in numbers if name not in able]
    if lines := list(dict.fromkeys(lines)):
        message = (
            f"--curve left {listing(lines)} straight: a curve needs at least {LEAST_VALUES} "
            "different values."
        )
        findings.append(Finding("left_straight", tuple(lines), message))
    return curves


def _is_product(table: RawTable, text: str) -> bool:
    """A colon may also be part of a column's own name."""
    return bool(_halves(text)) and not _matches(table, text)


def _halves(text: str) -> list[tuple[str, str]]:
    cuts = (
        (text[: c.start()].strip(), text[c.end() :].strip()) for c in re.finditer("[:：]", text)
    )
    return [cut for cut in cuts if all(cut)]


def _matches(table: RawTable, pattern: str) -> bool:
    try:
        return bool(table.expand([pattern], ""))
    except InputError:
        return False


def _sides(table: RawTable, text: str, name: str) -> tuple[str, str]:
    cuts = _halves(text)
    if len(cuts) > 1:
        cuts = [cut for cut in cuts if all(_matches(table, side) for side in cut)]
    if len(cuts) != 1:
        raise InputError(
            f"{name} takes two columns with a colon between them, such as treatment:age or "
            f"'treatment:*', and '{text}' "
            + ("can be read in several ways. Rename a column." if cuts else "is not that.")
        )
    return cuts[0]


def _pairs(
    table: RawTable, cohort: Cohort, texts: Iterable[str], name: str, also: _Pairs | None = None
) -> _Pairs:
    pairs: _Pairs = {}
    for text in texts:
        sides = _sides(table, text, name)
        left, right = (candidates_named(table, cohort.terms, [side], name) for side in sides)
        if left == right and len(left) == 1:
            raise InputError(
                f"{name} '{text}' names one column twice. To let a number's effect bend, use "
                f"{option('--curve', left[0])}."
            )
        count = len(left) * len(right) if left != right else len(left) * (len(left) - 1) // 2
        if len(pairs) + count > MOST_INTERACTIONS:
            raise InputError(
                f"{name} '{text}' makes {len(pairs) + count:,} interactions, and the limit is "
                f"{MOST_INTERACTIONS:,}. Name one side, as in 'treatment:*'."
            )
        _add(pairs, {(a, b): count == 1 for a in left for b in right if a != b})
    _add(pairs, also or {})
    return pairs


def _add(pairs: _Pairs, more: _Pairs) -> None:
    for pair, named in more.items():
        pair = pair[::-1] if pair[::-1] in pairs else pair
        pairs[pair] = named or pairs.get(pair, False)


def _products(cohort: Cohort, pairs: _Pairs, findings: list[Finding]) -> Iterator[Interaction]:
    skipped = {}
    for (first, second), named in pairs.items():
        both = cohort.schema.positions([first, second])
        if why := _empty_cell(cohort, *both) or _empty_cell(cohort, *both[::-1]):
            skipped[f"{first}:{second}"] = why
            if named or len(skipped) == len(pairs):
                raise InputError(
                    f"The interaction '{first}:{second}' cannot be estimated: {why}. Merge levels, "
                    "or leave it out."
                )
        else:
            inputs = tuple(cohort.variables[j] for j in both)
            yield Interaction(inputs, [_factor(cohort, j) for j in both])
    if skipped:
        message = (
            f"Left out {counted(len(skipped), 'interaction')} that cannot be estimated: "
            f"{listing(list(skipped))}. In the first, {next(iter(skipped.values()))}."
        )
        findings.append(Finding("interaction_left_out", tuple(skipped), message))


def _empty_cell(cohort: Cohort, j: int, k: int) -> str | None:
    """Why some level of variable j says nothing of the effect of variable k."""
    own, other = cohort.variables[j], cohort.variables[k]
    known = ~np.isnan(cohort.values[:, [j, k]]).any(axis=1)
    codes, values = cohort.values[known, j], cohort.values[known, k]
    if not known.any():
        return f"no patient has both '{own.name}' and '{other.name}' recorded"
    for code, level in enumerate(own.levels):
        seen, cell = np.unique(values[codes == code]), f"'{own.name}' = {level}"
        if absent := [text for at, text in enumerate(other.levels) if at not in seen]:
            return f"no patient has both {cell} and '{other.name}' = {absent[0]}"
        if len(seen) < 2:
            return f"'{other.name}' does not vary among the patients with {cell}"
    return None


def _factor(cohort: Cohort, j: int) -> list[int]:
    """A category's reference is its commonest level."""
    width, codes = len(cohort.variables[j].columns), cohort.values[:, j]
    if width == 1:
        return [0]
    commonest = np.bincount(codes[~np.isnan(codes)].astype(int)).argmax()
    return [level for level in range(width) if level != commonest]
