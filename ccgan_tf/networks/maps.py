"""Feature maps in the two layouts that the convolutions use."""

from typing import NamedTuple

import tensorflow as tf


class Maps(NamedTuple):
    """Square feature maps.

    With `tiles` = 0, `values` is the usual [N, H, W, C]. Otherwise it is [H, W, N, C], and each
    axis is cut into that many tiles, which are interleaved: the first pixel of every tile, then
    the second of every tile, and so on. Winograd convolution gives that order for free.
    """

    values: tf.Tensor
    tiles: int = 0

    @property
    def side(self) -> int:
        return int(self.values.shape[1])

    def batch_first(self) -> tf.Tensor:
        """[N, H, W, C]."""
        if not self.tiles:
            return self.values
        side, channels, split = self.side, self.values.shape[-1], self._split(self.tiles)
        x = tf.reshape(self.values, [*split[::-1], *split[::-1], -1, channels])
        return tf.reshape(tf.transpose(x, [4, 1, 0, 3, 2, 5]), [-1, side, side, channels])

    def tiled(self, tiles: int) -> "Maps":
        if tiles == self.tiles:
            return self
        if not tiles:
            return Maps(self.batch_first())
        side, channels, split = self.side, self.values.shape[-1], self._split(tiles)
        x = tf.reshape(self.batch_first(), [-1, *split, *split, channels])
        x = tf.transpose(x, [2, 1, 4, 3, 0, 5])
        return Maps(tf.reshape(x, [side, side, -1, channels]), tiles)

    def _split(self, tiles: int) -> tuple[int, int]:
        return tiles, self.side // tiles

    def joined(self, extra: tf.Tensor) -> "Maps":
        """Appends the channels of [N, H, W, C] maps."""
        extra = Maps(tf.cast(extra, self.values.dtype)).tiled(self.tiles).values
        return Maps(tf.concat([self.values, extra], -1), self.tiles)

    def plus(self, other: "Maps") -> "Maps":
        return Maps(self.values + other.tiled(self.tiles).values, self.tiles)

    def pooled(self) -> "Maps":
        """The maximum of each 2x2 square."""
        if not self.tiles:
            return Maps(tf.nn.max_pool2d(self.values, 2, 2, "VALID"))
        side, channels = self.side, self.values.shape[-1]
        if side // self.tiles % 2:  # Some squares would straddle two tiles.
            return self.tiled(0).pooled()
        # In this view, the two rows of a square are adjacent, and so are its two columns.
        x = tf.reshape(self.values, [side // self.tiles // 2, 2, side, -1])
        x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return Maps(tf.reshape(x, [side // 2, side // 2, -1, channels]), self.tiles)
