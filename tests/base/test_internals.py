import tensorflow as tf
from tensorflow.python.eager import context

from ccgan_tf.base import internals


def test_large_graphs_sum_in_a_fixed_order():
    def accumulates_on_arrival():
        def total(x):
            return tf.reduce_sum(
                tf.add_n([tf.fill([10**8], f(x)) for f in (tf.sin, tf.cos, tf.exp)])
            )

        with context.collect_graphs(optimized=True) as graphs:
            tf.function(total, autograph=False)(tf.constant(1.0))
        return any(node.op == "AssignAdd" for graph in graphs for node in graph.node)

    assert accumulates_on_arrival()
    with internals.ordered_sums():
        assert not accumulates_on_arrival()
