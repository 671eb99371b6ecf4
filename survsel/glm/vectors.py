"""The inner loops where the time goes, shaped so that each loaded value is used several times."""

import numpy as np

from survsel.glm.compiled import formula, routine


@routine
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@routine
def total(a: np.ndarray) -> float:
    result = 0.0
    for i in range(a.size):
        result += a[i]
    return result


@routine
def add(out: np.ndarray, weight: float, a: np.ndarray) -> None:
    """out += weight * a"""
    for i in range(out.size):
        out[i] += weight * a[i]


@formula
def accumulate(out: np.ndarray, a: np.ndarray, running: float) -> float:
    """out = running + cumsum(a). Four at a time, since each addition must wait for the last."""
    for quarter in range(a.size // 4):
        i = 4 * quarter
        one, two = a[i], a[i] + a[i + 1]
        three, four = two + a[i + 2], two + (a[i + 2] + a[i + 3])
        out[i], out[i + 1], out[i + 2] = running + one, running + two, running + three
        out[i + 3] = running = running + four
    for i in range(a.size - a.size % 4, a.size):
        out[i] = running = running + a[i]
    return running


@routine
def fill(out: np.ndarray, value: float) -> None:
    for i in range(out.size):
        out[i] = value


@routine
def add_rows(
    out: np.ndarray, table: np.ndarray, rows: np.ndarray, start: int, weights: np.ndarray
) -> None:
    """out += weights @ table[rows, start : start + out.size]"""
    whole = rows.size - rows.size % 8
    for q in range(0, whole, 8):
        a, b = table[rows[q]][start:], table[rows[q + 1]][start:]
        c, d = table[rows[q + 2]][start:], table[rows[q + 3]][start:]
        e, f = table[rows[q + 4]][start:], table[rows[q + 5]][start:]
        g, h = table[rows[q + 6]][start:], table[rows[q + 7]][start:]
        w = weights[q:]
        wa, wb, wc, wd, we, wf, wg, wh = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
        for i in range(out.size):
            first = out[i] + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
            out[i] = first + we * e[i] + wf * f[i] + wg * g[i] + wh * h[i]
    for q in range(whole, rows.size):
        add(out, weights[q], table[rows[q]][start:])


@routine
def dot_rows(
    out: np.ndarray, table: np.ndarray, rows: np.ndarray, start: int, v: np.ndarray
) -> None:
    """out += table[rows, start : start + v.size] @ v"""
    whole = rows.size - rows.size % 4
    for q in range(0, whole, 4):
        a, b = table[rows[q]][start:], table[rows[q + 1]][start:]
        c, d = table[rows[q + 2]][start:], table[rows[q + 3]][start:]
        av = bv = cv = dv = 0.0
        for i in range(v.size):
            av += a[i] * v[i]
            bv += b[i] * v[i]
            cv += c[i] * v[i]
            dv += d[i] * v[i]
        _add_four(out[q:], av, bv, cv, dv)
    for q in range(whole, rows.size):
        out[q] += dot(v, table[rows[q]][start:])


@routine
def dot_rows_with_four(
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    table: np.ndarray,
    rows: np.ndarray,
    start: int,
    four: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """`dot_rows` for four vectors at once."""
    s, t, u, v = four
    whole = rows.size - rows.size % 4
    for q in range(0, whole, 4):
        a, b = table[rows[q]][start:], table[rows[q + 1]][start:]
        c, d = table[rows[q + 2]][start:], table[rows[q + 3]][start:]
        sa = sb = sc = sd = ta = tb = tc = td = ua = ub = uc = ud = va = vb = vc = vd = 0.0
        for i in range(s.size):
            sa, sb, sc, sd = sa + s[i] * a[i], sb + s[i] * b[i], sc + s[i] * c[i], sd + s[i] * d[i]
            ta, tb, tc, td = ta + t[i] * a[i], tb + t[i] * b[i], tc + t[i] * c[i], td + t[i] * d[i]
            ua, ub, uc, ud = ua + u[i] * a[i], ub + u[i] * b[i], uc + u[i] * c[i], ud + u[i] * d[i]
            va, vb, vc, vd = va + v[i] * a[i], vb + v[i] * b[i], vc + v[i] * c[i], vd + v[i] * d[i]
        _add_four(out[0][q:], sa, sb, sc, sd)
        _add_four(out[1][q:], ta, tb, tc, td)
        _add_four(out[2][q:], ua, ub, uc, ud)
        _add_four(out[3][q:], va, vb, vc, vd)
    for lane in range(4):
        dot_rows(out[lane][whole:], table, rows[whole:], start, four[lane])


@routine
def _add_four(out: np.ndarray, a: float, b: float, c: float, d: float) -> None:
    out[0] += a
    out[1] += b
    out[2] += c
    out[3] += d
