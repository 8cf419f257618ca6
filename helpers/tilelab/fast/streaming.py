"""Streaming host images through the GPU."""

import numpy as np

from tilelab.fast.launch import medians_on_device


class Pipeline:
    def medians(self, images: list[np.ndarray], tile: int) -> list[np.ndarray]:
        import cupy

        return [medians_on_device(cupy.asarray(image), tile).get() for image in images]

    def release(self) -> None:
        pass


PIPELINE = Pipeline()
