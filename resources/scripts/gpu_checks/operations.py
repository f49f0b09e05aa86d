"""What a framework is asked to compute. Each operation takes and gives plain lists."""

from typing import Any, List, Optional

Vector = List[float]
Matrix = List[Vector]

STEPS, RATE = 10, 0.2


# The program knows these exceptions by their names.
class NoDevice(Exception):
    pass


class WrongAnswer(Exception):
    pass


class WrongDevice(Exception):
    pass


class NotOffered(Exception):
    """This release has no such operation for the device. That is no fault."""


class UnsupportedGpu(Exception):
    """The package is not made for this generation of GPU."""


class Operations:
    preloaded_by: Optional[str] = None  # code that a program has to run before it uses this framework

    def product(self, left: Matrix, right: Matrix) -> Any:
        raise NotOffered

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        """Convolve without padding, and without flipping the kernel."""
        raise NotOffered

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        """Return the mean square of inputs @ weights, before each of STEPS steps of gradient descent."""
        raise NotOffered

    def normal(self, count: int) -> Any:
        raise NotOffered

    def one_hot(self, labels: List[int], depth: int) -> Any:
        raise NotOffered

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        """Return the last output. The four gates have the same symmetric weights and no bias, so any layout will do."""
        raise NotOffered

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        raise NotOffered

    def compiled_lgamma(self, numbers: Vector) -> Any:
        """Compute lgamma by code that is compiled as the program runs."""
        raise NotOffered
