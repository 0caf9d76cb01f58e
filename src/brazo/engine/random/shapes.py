"""A Gamma shape with the square root that its sampler needs, so that it is taken only once."""

import math

Shape = tuple[float, float]
NO_SHAPE = (1.0, 0.0)  # in place of a second shape; it is never rejected


def gamma_shape(shape: float) -> Shape:
    return float(shape), 1 / math.sqrt(9 * shape - 3)
