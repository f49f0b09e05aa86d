"""JAX. Whatever it runs, XLA compiles first."""

import os
from typing import Any, Callable, List

from gpu_checks.operations import RATE, STEPS, Matrix, Operations, Vector, WrongDevice

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # otherwise it claims three quarters of the memory

import jax
import numpy
from jax import numpy as jnp


class Framework(Operations):
    def __init__(self, kind: str) -> None:
        self.device = jax.devices(kind.lower())[0]
        if "rocm" in getattr(self.device.client, "platform_version", ""):
            raise WrongDevice("ROCm")

    def run(self, function: Callable[..., Any], *values: Any, dtype: str = "float32") -> Any:
        result = jax.jit(function)(*(jax.device_put(numpy.array(value, dtype), self.device) for value in values))
        devices = list(result.devices()) if hasattr(result, "devices") else [result.device_buffer.device()]
        if devices != [self.device]:
            raise WrongDevice(devices[0])
        return numpy.asarray(result).tolist()

    def product(self, left: Matrix, right: Matrix) -> Any:
        return self.run(jnp.matmul, left, right)

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        return self.run(lambda *both: jax.lax.conv(*both, (1, 1), "VALID"), [[image]], [[kernel]])[0][0]

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        def descend(inputs: Any, weights: Any) -> Any:
            found = []
            for _ in range(STEPS):
                loss, gradient = jax.value_and_grad(lambda learnt: jnp.mean(jnp.square(inputs @ learnt)))(weights)
                weights = weights - RATE * gradient
                found.append(loss)
            return jnp.stack(found)

        return self.run(descend, inputs, weights)

    def normal(self, count: int) -> Any:
        return self.run(lambda seed: jax.random.normal(jax.random.PRNGKey(seed), (count,)), 1, dtype="int32")

    def one_hot(self, labels: List[int], depth: int) -> Any:
        return self.run(lambda fed: jax.nn.one_hot(fed, depth), labels, dtype="int32")

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        """Run it as a scan and without cuDNN, as JAX's libraries do."""

        def whole(sequence: Any, weights: Any, recurrent: Any) -> Any:
            def step(state: Any, inputs: Any) -> Any:
                sums = inputs @ weights + state[0] @ recurrent
                cell = jax.nn.sigmoid(sums) * (state[1] + jnp.tanh(sums))
                return (jax.nn.sigmoid(sums) * jnp.tanh(cell), cell), None

            return jax.lax.scan(step, (jnp.zeros_like(sequence[0]),) * 2, sequence)[0][0]

        return self.run(whole, sequence, weights, recurrent)

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        return self.run(jnp.mod, numbers, modulus, dtype="int32")

    def compiled_lgamma(self, numbers: Vector) -> Any:
        return self.run(jax.lax.lgamma, numbers)
