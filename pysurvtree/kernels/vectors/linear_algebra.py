"""Cholesky's method for the few nuisance parameters of a node."""

import math

from pysurvtree.arrays import Floats
from pysurvtree.kernels.compiler import helper


@helper
def factorise(matrix: Floats, size: int) -> bool:
    """Replace the lower triangle by its Cholesky factor. Return False unless the matrix is positive definite."""
    for row in range(size):
        for column in range(row + 1):
            value = matrix[row, column]
            for inner in range(column):
                value -= matrix[row, inner] * matrix[column, inner]
            if column < row:
                matrix[row, column] = value / matrix[column, column]
            elif value > 0:
                matrix[row, row] = math.sqrt(value)
            else:
                return False
    return True


@helper
def whiten(factor: Floats, size: int, vector: Floats, result: Floats) -> float:
    """Solve L x = vector into `result`, and return x'x, the quadratic form in the inverse of L L'."""
    form = 0.0
    for row in range(size):
        value = vector[row]
        for column in range(row):
            value -= factor[row, column] * result[column]
        result[row] = value / factor[row, row]
        form += result[row] ** 2
    return form


@helper
def solve(factor: Floats, size: int, vector: Floats, result: Floats) -> None:
    """Solve L L' x = vector into `result`."""
    whiten(factor, size, vector, result)
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            result[row] -= factor[column, row] * result[column]
        result[row] /= factor[row, row]


@helper
def generalised_form(matrix: Floats, vector: Floats) -> float:
    """Return the quadratic form in a generalised inverse of the matrix, overwriting both arguments.

    Only the lower triangle is read. Directions without variance are skipped.
    """
    largest = form = 0.0
    for row in range(len(vector)):
        largest = max(largest, matrix[row, row])
    for pivot in range(len(vector)):
        if matrix[pivot, pivot] > max(1e-10 * largest, 1e-20):
            form += vector[pivot] ** 2 / matrix[pivot, pivot]
            for row in range(pivot + 1, len(vector)):
                ratio = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= ratio * vector[pivot]
                for column in range(pivot + 1, row + 1):
                    matrix[row, column] -= ratio * matrix[column, pivot]
    return form
