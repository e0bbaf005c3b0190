import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import relative_error

from ccgan_tf.networks import winograd
from ccgan_tf.networks.blocks import Block, Mode
from ccgan_tf.networks.discriminator import Discriminator
from ccgan_tf.networks.generators import ContextGenerator, NoiseGenerator
from ccgan_tf.networks.maps import Maps
from ccgan_tf.networks.trunks import BlockTrunk


def with_gradients(function, inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function()
    return [y, *tape.gradient(y, inputs, tf.random.stateless_normal(y.shape, [1, 2]))]


@pytest.mark.parametrize(
    ("kind", "side"),
    [("plain", side) for side in (1, 2, 3, 4, 6, 7, 8, 13, 14, 32)]
    + [(kind, side) for kind in ("strided", "transposed") for side in (2, 6, 14, 22, 32)],
)
def test_winograd_equals_the_stock_convolution(kind, side):
    stride, transposed = 1 + (kind != "plain"), kind == "transposed"
    shape = [3, side // 2, side // 2, 7] if transposed else [3, side, side, 5]
    x = tf.random.stateless_normal(shape, [0, 0])
    kernel = tf.random.stateless_normal([2 + stride, 2 + stride, 5, 7], [0, 1])

    def stock():
        if transposed:
            return tf.nn.conv2d_transpose(x, kernel, [3, side, side, 5], 2)
        return tf.nn.conv2d(x, kernel, stride, "SAME")

    def fast():
        apply = winograd.convolution(
            kernel, winograd.plan_axis(side, 2 + stride, stride), transposed
        )
        return apply(Maps(x).tiled(2 if side % 4 == 0 else 0)).batch_first()

    for got, want in zip(*(with_gradients(f, [x, kernel]) for f in (fast, stock)), strict=True):
        assert relative_error([got], [want]) < 2e-4


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "kind", [{"pool": True, "slope": 0.2}, {"stride": 2}, {"stride": 2, "transposed": True}]
)
def test_a_bound_block_equals_its_stock_layers(rng, kind, training, fast):
    block = Block("block", rng, (48, 48), **kind)
    for variable in block.norm.gamma, block.norm.beta, block.norm.moving_mean:
        variable.assign(rng.normal(size=48))  # Negative scales too, which pooling must respect.
    block.norm.moving_variance.assign(rng.uniform(0.5, 2, 48))
    inputs = keras.Input((6, 6, 48))
    stock = keras.Model(inputs, block.as_layers(inputs))
    x = tf.constant(rng.normal(size=(4, 6, 6, 48)), tf.float32)
    wrt = [x, *(v.value for v in block.trainable_variables)]

    def bound():
        maps = block.bind(Mode(training, fast))(Maps(x), None)
        assert bool(maps.tiles) == fast
        return maps.batch_first()

    got, want = with_gradients(bound, wrt), with_gradients(lambda: stock(x, training=training), wrt)
    assert relative_error(got, want) < 1e-4


@pytest.mark.parametrize("tiles", [1, 2, 3, 4])
def test_pooling_and_joining_follow_the_tiled_order(rng, tiles):
    x, extra = tf.constant(rng.normal(size=(2, 3, 12, 12, 5)), tf.float32)
    got = Maps(x).tiled(tiles).joined(extra).pooled().batch_first()
    assert np.array_equal(got, tf.nn.max_pool2d(tf.concat([x, extra], -1), 2, 2, "VALID"))


def test_the_trunk_has_the_papers_size(rng):
    count = sum(np.prod(v.shape) for v in BlockTrunk(rng, "vgg", 64, 64).trainable_variables)
    assert round(count / 1e6, 2) == 9.22


@pytest.mark.parametrize(("size", "layers"), [(32, 4), (64, 4), (96, 4), (128, 5), (224, 5)])
def test_every_valid_size_goes_through_every_network(rng, size, layers):
    images, noise, mode = tf.zeros([2, size, size, 3]), tf.ones([2, 100]), Mode(True, True)
    context = ContextGenerator(rng, size, 4, lowres=True, noise=True, unet=True)
    assert len(context.encoder) == layers
    assert (
        context(images, images[..., :1], images[:, ::4, ::4], noise, mode=mode).shape
        == images.shape
    )
    assert NoiseGenerator(rng, size, 4)(noise, mode=mode).shape == images.shape
    for name in "vgg", "compact":
        network = Discriminator(rng, BlockTrunk(rng, name, size, 4), classes=3)
        assert network.class_logits(network.trunk.bind(mode)(images)).shape == (2, 3)
