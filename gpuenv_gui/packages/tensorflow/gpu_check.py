"""TensorFlow from 1.12. In a graph it refuses an operation that it can't place, where eager mode may move it."""

import os
from typing import Any, Callable, List

from gpu_checks.operations import RATE, STEPS, Matrix, NoDevice, NotOffered, Operations, Vector, WrongAnswer

os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # otherwise it claims all the memory

import numpy
import tensorflow as tf
from tensorflow.python.framework import kernels
from tensorflow.python.ops import gen_cudnn_rnn_ops

v1 = getattr(getattr(tf, "compat", tf), "v1", tf)
RELEASE = tuple(int(number) for number in tf.__version__.split(".")[:2])
# The form of cuDNN's LSTM that takes the sequences' lengths. Keras calls it from 1.15, and cuDNN 9 has no other.
HAS_RNN_V3 = RELEASE >= (1, 15)


class Framework(Operations):
    def __init__(self, kind: str) -> None:
        self.kind = kind
        # From 1.14. A session would start XLA on the GPU even where TensorFlow itself has passed it over.
        settings = getattr(getattr(tf, "config", None), "experimental", None)
        if hasattr(settings, "list_physical_devices") and not tf.config.experimental.list_physical_devices(kind):
            raise NoDevice
        self.config = v1.ConfigProto(allow_soft_placement=False)
        self.config.gpu_options.allow_growth = True
        with v1.Session(config=self.config) as session:
            if kind not in [device.device_type for device in session.list_devices()]:
                raise NoDevice
        if kind == "GPU" and not tf.test.is_built_with_cuda():  # DirectML and ROCm call their devices GPU too
            raise NoDevice("this TensorFlow is not built with CUDA support")

    def run(self, build: Callable[..., Any], *values: Any, dtype: str = "float32") -> Any:
        # The values are fed, since constants would be folded on the CPU.
        arrays = [numpy.array(value, dtype) for value in values]
        with tf.Graph().as_default(), tf.device(f"/device:{self.kind}:0"):
            inputs = [v1.placeholder(dtype, array.shape) for array in arrays]
            output = build(*inputs)
            with v1.Session(config=self.config) as session:
                return session.run(output, {fed: arrays[index] for index, fed in enumerate(inputs)})

    def product(self, left: Matrix, right: Matrix) -> Any:
        return self.run(tf.matmul, left, right).tolist()

    def convolution(self, image: Matrix, kernel: Matrix) -> Any:
        batch, filters = numpy.array(image)[None, :, :, None], numpy.array(kernel)[:, :, None, None]
        return self.run(lambda *both: tf.nn.conv2d(*both, [1] * 4, "VALID"), batch, filters)[0, :, :, 0].tolist()

    def losses(self, inputs: Matrix, weights: Matrix) -> Any:
        def descend(inputs: Any, weights: Any) -> List[Any]:
            found = []
            for _ in range(STEPS):
                found.append(tf.reduce_mean(tf.square(tf.matmul(inputs, weights))))
                weights = weights - RATE * tf.gradients(found[-1], weights)[0]
            return found

        return [float(loss) for loss in self.run(descend, inputs, weights)]

    def normal(self, count: int) -> Any:
        # Keras' default initialiser is the uniform one.
        normal, uniform = self.run(lambda: (v1.random_normal([count], seed=1), v1.random_uniform([count], seed=1)))
        if not abs(uniform.mean() - 0.5) < 0.05:
            raise WrongAnswer(f"uniform numbers have the mean {uniform.mean():g}")
        return normal.tolist()

    def one_hot(self, labels: List[int], depth: int) -> Any:
        return self.run(lambda fed: tf.one_hot(fed, depth), labels, dtype="int64").tolist()

    def lstm(self, sequence: Matrix, weights: Matrix, recurrent: Matrix) -> Any:
        if self.kind != "GPU":
            return self.run(plain_lstm, sequence, weights, recurrent)[0].tolist()
        outputs, gradient = self.run(cudnn_lstm, *cudnn_inputs(sequence, weights, recurrent))
        if not (numpy.isfinite(gradient).all() and gradient.any()):
            raise WrongAnswer("the gradient is zero or not a number")
        return outputs.reshape(len(sequence), -1)[-1].tolist()

    def remainders(self, numbers: List[int], modulus: int) -> Any:
        # Keras does this to seed every layer. Releases that have the 64-bit kernel compile it at run time.
        wide = any(
            kernel.device_type == "GPU" and tf.int64.as_datatype_enum in limit.allowed_values.list.type
            for kernel in kernels.get_registered_kernels_for_op("FloorMod").kernel
            for limit in kernel.constraint
        )
        if self.kind == "GPU" and not wide:  # the 32-bit one only claims to be on the GPU
            raise NotOffered
        return self.run(v1.floormod, numbers, modulus, dtype="int64").tolist()

    def compiled_lgamma(self, numbers: Vector) -> Any:
        if RELEASE < (2, 5):
            raise NotOffered
        return self.run(
            tf.function(lambda fed: tf.math.lgamma(fed), autograph=False, jit_compile=True), numbers
        ).tolist()


def cudnn_inputs(sequence: Matrix, weights: Matrix, recurrent: Matrix) -> List[Any]:
    width = len(weights)
    parameters = numpy.concatenate([numpy.ravel([weights] * 4 + [recurrent] * 4), numpy.zeros(8 * width)])
    batch = numpy.expand_dims(sequence, 0 if HAS_RNN_V3 else 1)
    return [batch, numpy.zeros((1, 1, width)), parameters]


def cudnn_lstm(batch: Any, start: Any, parameters: Any) -> List[Any]:
    """Call the operation as Keras' LSTM does. That layer itself would quietly do without cuDNN."""
    arguments = {"input": batch, "input_h": start, "input_c": start, "params": parameters, "rnn_mode": "lstm"}
    if HAS_RNN_V3:
        lengths = [int(batch.shape[1])]
        outputs = tf.raw_ops.CudnnRNNV3(sequence_lengths=lengths, time_major=False, is_training=True, **arguments)[0]
    else:
        outputs = gen_cudnn_rnn_ops.cudnn_rnn(is_training=True, **arguments)[0]
    return [outputs, tf.gradients(outputs, parameters)[0]]


def plain_lstm(sequence: Any, weights: Any, recurrent: Any) -> Any:
    output = cell = tf.zeros_like(sequence[:1])
    for inputs in tf.split(sequence, int(sequence.shape[0])):
        sums = tf.matmul(inputs, weights) + tf.matmul(output, recurrent)
        cell = tf.sigmoid(sums) * (cell + tf.tanh(sums))
        output = tf.sigmoid(sums) * tf.tanh(cell)
    return output
