"""MultiWorkerMirroredStrategy, which reads TF_CONFIG itself."""

import hashlib

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id
tf.random.set_seed(rank)
with strategy.scope():
    weights = tf.Variable(tf.zeros([8]), aggregation=tf.VariableAggregation.MEAN)


def step():
    x = tf.random.normal([32, 8])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.linalg.matvec(x, weights) - tf.reduce_sum(x, axis=1)) ** 2)
    weights.assign_sub(0.1 * tape.gradient(loss, weights))


train = tf.function(lambda: strategy.run(step))
for _ in range(20):
    train()

total = strategy.reduce("SUM", strategy.run(lambda: tf.constant(rank + 1.0)), axis=None)
digest = hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16]
print(f"rank={rank} world={strategy.num_replicas_in_sync} sum={int(total)} weights={digest}", flush=True)
