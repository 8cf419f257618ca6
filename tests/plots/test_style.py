from io import BytesIO

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageColor

from tilelab.plots import style


def colours(png):
    return np.asarray(Image.open(BytesIO(png)).convert("RGB")).astype(int)


def test_a_chart_is_stored_smaller_and_looks_the_same():
    figure = style.figure(3, 2)
    figure.subplots().plot(np.arange(12).reshape(4, 3) ** 2)
    whole, stored = figure.png(), figure._repr_mimebundle_()["image/png"]
    assert len(stored) < 0.6 * len(whole)
    assert np.abs(colours(stored) - colours(whole)).max() < 16


def test_an_image_keeps_all_its_colours():
    figure = style.figure(2, 2)
    figure.subplots().imshow(np.random.default_rng(0).random((20, 20, 3)))
    assert len(np.unique(colours(figure.small_png()).reshape(-1, 3), axis=0)) >= 400


def test_flat_areas_keep_their_exact_colours():
    figure = style.figure(4, 3)
    axes, grays = figure.subplots(), ["#f6f6f6", "#dddddd", "#cfe8dc"]
    axes.bar(range(3), 1, color=grays)
    for number in range(60):  # so many colours that the palette must merge some
        axes.plot([-0.5, 2.5], [1 + number / 99, 1.1], color=colormaps["hsv"](number / 60))
    whole, stored = colours(figure.png()), colours(figure.small_png())
    for gray in grays:
        is_gray = (whole == ImageColor.getrgb(gray)).all(axis=2)
        assert is_gray.sum() > 1000 and (stored[is_gray] == whole[is_gray]).all()
