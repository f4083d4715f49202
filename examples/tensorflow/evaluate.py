"""An evaluator that builds the same strategy as the workers, and computes alone."""

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
total = strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)
print(f"{strategy.cluster_resolver.task_type} sum={int(total)}", flush=True)
