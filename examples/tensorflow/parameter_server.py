"""ParameterServerStrategy. Workers and servers only serve, and the chief runs the program."""

import tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id, protocol="grpc").join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
with strategy.scope():
    total = tf.Variable(0)

workers = resolver.cluster_spec().num_tasks("worker")
for worker in range(workers):
    with tf.device(f"/job:worker/task:{worker}"):
        share = tf.add(worker, 1)
    total.assign_add(share)
print(f"workers={workers} sum={total.numpy()} on={total.device}", flush=True)
