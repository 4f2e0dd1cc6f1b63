"""The sound verdict: a bound that no correct result exceeds, whatever the operands."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from harness import reference
from harness.contract.dtypes import Array, Shape
from harness.operations.measures.check import Assessment, Check, Entry
from harness.operations.pieces import Call, Piece
from harness.operations.screening import screen
from harness.operations.verdict import Verdict

Examiner: TypeAlias = Callable[[Piece, Assessment], None]

_LARGEST_REFERENCE = 1 << 17  # entries of an item that is solved again to explain a failure


def measure(
    op: str,
    operands: Sequence[Array],
    results: Sequence[Array],
    options: Mapping[str, Any],
    *,
    precision: str | None = None,
    items: Array | None = None,
) -> Verdict:
    """Judge each batch item alone, or those where `items` is true. The worst one decides.

    Wrong operands or options raise, as the operation would. Wrong results never do.
    """
    return measure_call(Call.of(op, operands, options, precision, results), results, items)


def measure_call(
    call: Call, results: Sequence[Array], items: Array | None = None, also: Examiner | None = None
) -> Verdict:
    """The same for a call already checked. `also` sees each piece that passed."""
    if (mismatch := call.mismatch(results)) is not None:
        return mismatch
    if results[0].size == 0:
        return Verdict(call.op, 0.0)
    with np.errstate(all="ignore"):
        findings = _findings(call.pieces(results, items), also)
        ratio, vacuous, describe = -1.0, True, None
        for found, in_vain, verdict in findings:
            if (found > 1, not in_vain, found) > (ratio > 1, not vacuous, ratio):
                ratio, vacuous, describe = found, in_vain, verdict
            if ratio == math.inf:
                break
        if describe is None:
            return Verdict(call.op, 0.0, what="no batch item is selected", vacuous=True)
        return describe()


def _findings(
    pieces: Iterable[Piece], also: Examiner | None
) -> Iterable[tuple[float, bool, Callable[[], Verdict]]]:
    """Each piece's worst ratio, whether it is vacuous, and its verdict, built only if wanted."""
    for whole in pieces:
        piece, settled = screen(whole)
        if settled is not None:
            yield settled.ratio, settled.vacuous, partial(replace, settled)
        if piece is None:
            continue
        assessment = piece.assess()
        located = [(*_worst(check), check) for check in assessment.checks]
        # Among equals the last check speaks, which is the main one.
        ratio, at, check = max(reversed(located), key=lambda found: found[0])
        vacuous = ratio <= 1 and bool(assessment.vacuous.all())
        if also and ratio <= 1:
            also(piece, assessment)
        yield ratio, vacuous, partial(_verdict, piece, check, at, ratio, vacuous)


def _worst(check: Check) -> tuple[float, Shape]:
    values = check.error if check.limit is None else np.asarray(check.error / check.limit)
    flat = int(values.argmax())  # NaN counts as the maximum
    ratio = float(values.flat[flat])
    if math.isnan(ratio) or (check.limit is None and ratio):
        ratio = math.inf
    return ratio, tuple(int(i) for i in np.unravel_index(flat, values.shape))


def _verdict(piece: Piece, check: Check, at: Shape, ratio: float, vacuous: bool) -> Verdict:
    op, item = piece.call.op, at[0]
    if vacuous:
        return Verdict(op, ratio, what="its error bound is so wide that zeros pass", vacuous=True)
    verdict = Verdict(op, ratio, check.kind, check.what, piece.batch_index(item))
    if check.limit is not None:
        limit = np.broadcast_to(check.limit, check.error.shape)[at]
        verdict = replace(verdict, error=float(check.error[at]), limit=float(limit))
    return verdict if verdict.ok else with_worst_entry(verdict, piece, check)


def with_worst_entry(verdict: Verdict, piece: Piece, check: Check) -> Verdict:
    """The verdict, with the entry that fares worst under this check."""
    _, at = _worst(check)
    item = at[0]
    entry = check.entry(at) if check.entry else _furthest_entry(piece.only(slice(item, item + 1)))
    if entry is None:
        return verdict
    observed, expected = (
        None if value is None else np.asarray(value).item()
        for value in (entry.observed, entry.expected)
    )
    index = piece.result_index(item, entry.index)
    return replace(verdict, index=index, observed=observed, expected=expected)


def _furthest_entry(piece: Piece) -> Entry | None:
    """Where a solver's one item is furthest from the reference, if its answer is unique."""
    if len(piece.results) > 1 or sum(x.size for x in piece.operands) > _LARGEST_REFERENCE:
        return None
    (result,), call = piece.results, piece.call
    exact = getattr(reference, call.op)(*piece.operands, check=False, **call.options)
    at = np.unravel_index(np.abs(result - exact).argmax(), result.shape)
    return Entry(tuple(int(i) for i in at[1:]), result[at], exact[at])
