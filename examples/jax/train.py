"""Softmax regression on a batch that is sharded over the devices of every learner."""

import os
from pathlib import Path

import fashion
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

STEPS, BATCH_SIZE, RATE = 1000, 128, 0.1

jax.distributed.initialize()
rank = jax.process_index()
by_example = NamedSharding(Mesh(np.array(jax.devices()), "devices"), PartitionSpec("devices"))
images, labels = fashion.read("train", rank, jax.process_count())


def mean_loss(weights: jax.Array, pixels: jax.Array, classes: jax.Array) -> jax.Array:
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(pixels @ weights) * jax.nn.one_hot(classes, fashion.CLASSES), 1))


@jax.jit
def improve(weights: jax.Array, pixels: jax.Array, classes: jax.Array) -> tuple[jax.Array, jax.Array]:
    loss, gradient = jax.value_and_grad(mean_loss)(weights, pixels, classes)
    return weights - RATE * gradient, loss


random = np.random.default_rng(rank)
weights = np.zeros((fashion.PIXELS, fashion.CLASSES), np.float32)
for step in range(1, STEPS + 1):
    batch = random.integers(len(labels), size=BATCH_SIZE)
    shards = (jax.make_array_from_process_local_data(by_example, array[batch]) for array in (images, labels))
    weights, loss = jax.block_until_ready(improve(weights, *shards))
    if step % 100 == 0:
        fashion.report(step=step, totalSteps=STEPS, loss=float(loss))

if rank == 0:
    np.save(Path(os.environ["RESULT_DIR"], "model.npy"), weights)
    fashion.conclude((fashion.read("t10k")[0] @ np.asarray(weights)).argmax(1))
