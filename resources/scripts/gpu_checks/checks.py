"""Holds a framework's answers against plain Python's.

Products are of small integers, so they are exact at any precision that a GPU may choose.
"""

import math
import random
from typing import Any, Sequence

from gpu_checks.operations import RATE, STEPS, Matrix, Operations, Vector, WrongAnswer

SIZE, WINDOW, WIDTH = 48, 3, 8
_ROUGHLY = 0.02  # TF32 keeps ten bits


def integers(rows: int, columns: int, scale: float = 1, largest: int = 4) -> Matrix:
    return [[random.randint(-largest, largest) * float(scale) for _ in range(columns)] for _ in range(rows)]


def symmetric(size: int) -> Matrix:
    square = integers(size, size, 1 / 8)
    return [[square[min(y, x)][max(y, x)] for x in range(size)] for y in range(size)]


def dot(left: Sequence[float], right: Sequence[float]) -> float:
    return sum(left[index] * right[index] for index in range(len(left)))


def compare(found: Any, expected: Any, tolerance: float) -> None:
    if isinstance(expected, list):
        if not isinstance(found, list) or len(found) != len(expected):
            raise WrongAnswer("the result has another shape")
        for index, value in enumerate(expected):
            compare(found[index], value, tolerance)
    elif not abs(found - expected) <= tolerance:  # written this way round, NaN fails too
        raise WrongAnswer(f"{found:g} in place of {expected:g}")


def check_product(framework: Operations) -> None:
    left, right = integers(SIZE, SIZE), integers(SIZE, SIZE)
    columns = [[row[x] for row in right] for x in range(SIZE)]
    compare(framework.product(left, right), [[dot(row, column) for column in columns] for row in left], 0.25)


def check_convolution(framework: Operations) -> None:
    # Winograd's method in TF32 is off by about 3% of the largest product, so the numbers are very small.
    image, kernel = integers(SIZE, SIZE, largest=2), integers(WINDOW, WINDOW, largest=2)
    span = range(SIZE - WINDOW + 1)
    expected = [[sum(dot(kernel[i], image[y + i][x:]) for i in range(WINDOW)) for x in span] for y in span]
    compare(framework.convolution(image, kernel), expected, 0.5)


def check_training(framework: Operations) -> None:
    inputs, weights = integers(64, WIDTH, 1 / 4), [1.0] * WIDTH
    found = framework.losses(inputs, [[weight] for weight in weights])
    columns = [[row[x] for row in inputs] for x in range(WIDTH)]
    expected = []
    for _ in range(STEPS):
        outputs = [dot(row, weights) for row in inputs]
        expected.append(dot(outputs, outputs) / len(inputs))
        weights = [weights[x] - RATE * 2 * dot(columns[x], outputs) / len(inputs) for x in range(WIDTH)]
    compare(found, expected, _ROUGHLY * expected[0])


def check_random(framework: Operations) -> None:
    count = 20_000
    numbers = framework.normal(count)
    compare([len(numbers), sum(numbers) / count, dot(numbers, numbers) / count], [count, 0, 1], 0.1)  # ten sigma


def check_one_hot(framework: Operations) -> None:
    labels = [random.randrange(10) for _ in range(32)]
    compare(framework.one_hot(labels, 10), [[float(column == label) for column in range(10)] for label in labels], 0)


def check_lstm(framework: Operations) -> None:
    sequence, weights, recurrent = integers(5, WIDTH, 1 / 4), symmetric(WIDTH), symmetric(WIDTH)
    output: Vector = [0.0] * WIDTH
    cell = list(output)
    for inputs in sequence:
        sums = [dot(weights[x], inputs) + dot(recurrent[x], output) for x in range(WIDTH)]
        gates = [1 / (1 + math.exp(-total)) for total in sums]
        cell = [gates[x] * (cell[x] + math.tanh(sums[x])) for x in range(WIDTH)]
        output = [gates[x] * math.tanh(cell[x]) for x in range(WIDTH)]
    compare(framework.lstm(sequence, weights, recurrent), output, _ROUGHLY)


def check_modulo(framework: Operations) -> None:
    numbers, modulus = [7, 2**24 + 1, 2**31 - 1], 1_000_003
    compare(framework.remainders(numbers, modulus), [number % modulus for number in numbers], 0)


def check_compiled(framework: Operations) -> None:
    numbers = [0.5, 1.5, 4.0, 9.25]
    compare(framework.compiled_lgamma(numbers), [math.lgamma(number) for number in numbers], _ROUGHLY)


CHECKS = (
    ("product", check_product),
    ("convolution", check_convolution),
    ("training", check_training),
    ("random", check_random),
    ("one_hot", check_one_hot),
    ("lstm", check_lstm),
    ("modulo", check_modulo),
    ("compiled", check_compiled),
)
