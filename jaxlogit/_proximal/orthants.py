"""The least of a quadratic model plus a lasso, by Newton steps that keep each entry's sign or make it zero."""

import numpy as np

from jaxlogit._proximal.quadratics import Matrix, Operator

MOST_PIVOTS = 200


def minimise_model(
    model: Matrix | Operator, start: np.ndarray, gradient: np.ndarray, lasso: np.ndarray, goal: float, looseness: float
) -> tuple[np.ndarray, bool]:
    """Also whether the last step was whole. One that a zero cut short says nothing of the distance left."""
    if not lasso.any():
        return start + model.solve(np.ones(len(start), dtype=bool), -gradient, looseness), True
    point, exact, settled = start, isinstance(model, Matrix), False
    for _ in range(MOST_PIVOTS if exact else 1):
        excess = np.where(point == 0, np.abs(gradient) - lasso, 0)
        entering = (excess > 0) & (excess > 1e-3 * goal * np.sqrt(np.abs(model.diagonal)))
        if settled and not entering.any():
            break
        signs, subset = np.where(entering, -np.sign(gradient), np.sign(point)), (point != 0) | (lasso == 0) | entering
        pulls = gradient + lasso * signs
        while subset.any():
            step = model.solve(subset, -pulls, looseness)
            refused = entering & subset & (step * signs < 0) & (lasso > 0)
            if not (exact and refused.any()):
                break
            subset = subset & ~refused
        else:
            return point, True
        step[refused] = 0
        crossing = (lasso > 0) & ((point + step) * signs < 0)
        stops = np.where(crossing, -point / np.where(crossing, step, 1), np.inf)
        first = min(stops.min(), 1.0)
        for length in [*(4.0**-power for power in range(4) if 4.0**-power > first), first]:
            ahead = np.where(stops <= length, 0, point + length * step)
            if length == first and not exact:
                return ahead, not crossing.any()
            change = model.times(ahead - point)
            if (pulls + change / 2) @ (ahead - point) < 0:
                break
        if settled and not (entering & subset).any():
            break
        point, gradient, settled = ahead, gradient + change, not crossing.any()
    return point, settled
