"""Prints the graphs that the GPU test builds for a GPU, and Keras' own cuDNN LSTM. Usage: SCRIPTS_FOLDER GPU_CHECK

It runs in the Python of the TensorFlow that is tried, back to 3.6, and needs no GPU.
"""

import contextlib
import json
import sys

sys.path.insert(0, sys.argv[1])

import tensorflow as tf
from gpu_checks import checks, load
from gpu_checks.operations import NotOffered
from tensorflow.python.framework import kernels

with_tensorflow = load(sys.argv[2])
v1 = with_tensorflow.v1


class Built(Exception):
    pass


def has_gpu_kernel(node):
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(node.attr[limit.name].type in limit.allowed_values.list.type for limit in kernel.constraint)
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )


def rnn_calls(nodes):
    """Describe each call of cuDNN's RNN by its operation and attributes."""
    return [
        [node.op, {name: str(value) for name, value in node.attr.items() if not name.startswith("_")}]
        for node in nodes
        if node.op.startswith("CudnnRNN") and "Backprop" not in node.op
    ]


def our_nodes():
    nodes = []

    def session(config):
        nodes.extend(v1.get_default_graph().as_graph_def().node)
        raise Built

    framework = with_tensorflow.Framework("CPU")
    framework.kind, v1.Session = "GPU", session
    for _, check in checks.CHECKS:
        with contextlib.suppress(Built, NotOffered):
            check(framework)
    return nodes


def keras_nodes():
    if not hasattr(tf, "function"):
        with tf.Graph().as_default() as graph:
            tf.keras.layers.CuDNNLSTM(8)(tf.zeros((1, 5, 8)))
        return graph.as_graph_def().node
    layer = tf.compat.v2.keras.layers.LSTM(8)
    layer.build((1, 5, 8))
    tf.config.list_logical_devices = lambda kind: [kind]  # Keras 3 chooses cuDNN only where it sees a GPU
    # Keras 2 passes the lengths only with a mask, and Keras 3 always.
    call = tf.function(lambda batch, mask: layer(batch, mask=mask), autograph=False)
    graph = call.get_concrete_function(tf.zeros((1, 5, 8)), tf.ones((1, 5), "bool")).graph.as_graph_def()
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


if hasattr(tf, "function"):
    v1.enable_eager_execution()  # without which TensorFlow 1's Keras leaves cuDNN out
theirs, ours = rnn_calls(keras_nodes()), our_nodes()
found = {
    "operations": sorted({node.op for node in ours}),
    "not for the GPU": [node.op for node in ours if node.device != "/device:GPU:0" or not has_gpu_kernel(node)],
    "our LSTM": rnn_calls(ours),
    "Keras' LSTM": theirs,
}
print("\n" + json.dumps(found))
