"""The GPU test's comparisons accept the rounding of a healthy GPU, and no wrong digit."""

import random
import struct

import pytest

from tests.support import headers

checks = headers.script("checks")
# Winograd's F(4x4, 3x3), the least exact of cuDNN's methods.
IMAGE = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
KERNEL = [[part / 24 for part in row] for row in ([6, 0, 0], [-4] * 3, [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24])]
RESULT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def tf32(number):
    """Drop the last 13 bits, as a tensor core does with a float that was not rounded for it."""
    return struct.unpack("f", struct.pack("I", struct.unpack("I", struct.pack("f", number))[0] & ~0x1FFF))[0]


def transformed(transform, matrix):
    for _ in range(2):
        matrix = [[checks.dot(weights, row) for row in matrix] for weights in transform]
    return matrix


class Winograd:
    def __init__(self, error=0):
        self.error = error

    def convolution(self, image, kernel):
        size = len(image) - 2
        padded = [[*row, 0, 0] for row in image] + [[0] * (len(image) + 2)] * 2
        weights, rows = transformed(KERNEL, kernel), [[] for _ in image]
        for top in range(0, size, 4):
            for left in range(0, size, 4):
                tile = transformed(IMAGE, [row[left : left + 6] for row in padded[top : top + 6]])
                products = [[tf32(tile[y][x]) * tf32(weights[y][x]) for x in range(6)] for y in range(6)]
                for offset, row in enumerate(transformed(RESULT, products)):
                    rows[top + offset] += row
        rows[7][7] += self.error
        return [row[:size] for row in rows[:size]]


@pytest.mark.parametrize("seed", range(5))
def test_a_convolution_by_winograds_method_in_tf32_passes(seed):
    random.seed(seed)
    checks.check_convolution(Winograd())
    with pytest.raises(checks.WrongAnswer):
        checks.check_convolution(Winograd(error=1))
