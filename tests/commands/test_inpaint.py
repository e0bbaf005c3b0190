from unittest import mock

import numpy as np
import pytest
from helpers import picture
from PIL import Image, ImageOps

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.config.options import MASKS
from ccgan_tf.results import grids


def test_one_row_a_mask_scheme(trained, tmp_path):
    result = ccgan_tf.inpaint(trained, mask="all", out=tmp_path / "grid.png")
    assert tuple(result["psnr"]) == MASKS
    with Image.open(result["grid"]) as image:
        assert image.height > 5 * 256


@pytest.mark.parametrize("hole", ["box", "mask_file"])
@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "jpg"), ("RGBA", "png"), ("I;16", "png")])
def test_full_size_results_change_only_the_hole_and_never_see_it(
    trained, tmp_path, rng, hole, mode, suffix
):
    image, exif = picture(0, rng, 150, 211), Image.Exif()
    exif[0x0112] = 6
    image = (
        Image.fromarray(np.uint16(image.convert("L")) * 200)
        if mode == "I;16"
        else image.convert(mode)
    )
    image.save(tmp_path / f"a.{suffix}", exif=exif)
    before = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / f"a.{suffix}")))
    inside = np.zeros((211, 150), bool)
    inside[150:200, 10:47] = True
    Image.fromarray(inside).save(tmp_path / "hole.png")
    scribbled = before.copy()
    scribbled[inside] = 255
    Image.fromarray(scribbled).save(tmp_path / "b.png")
    options = {hole: {"box": "10,150,47,200", "mask_file": tmp_path / "hole.png"}[hole]}
    inputs = tmp_path / f"a.{suffix}", tmp_path / "b.png"
    result = ccgan_tf.inpaint(trained, *inputs, out_dir=tmp_path / "out", **options)
    after, other = (np.asarray(Image.open(path)) for path in result["images"])
    assert np.array_equal(after[~inside], before[~inside])
    assert (after[inside] != before[inside]).mean() > 0.5
    assert np.array_equal(after, other)


def test_a_grid_shows_a_large_photos_own_detail_beside_the_classical_fill(
    trained, tmp_path, rng, monkeypatch
):
    picture(0, rng, 200, 300).save(tmp_path / "a.png")
    draw = mock.Mock(wraps=grids.draw)
    monkeypatch.setattr(grids, "draw", draw)
    result = ccgan_tf.inpaint(trained, tmp_path / "a.png", classical=True, out=tmp_path / "g.png")
    original, _, classical, ours = draw.call_args.args[0]
    assert np.array_equal(original.images[0], np.asarray(Image.open(tmp_path / "a.png"))[:, 50:250])
    assert f"Telea's method\nPSNR {result['classical_psnr']['square']:.1f} dB" in classical.title
    assert f"PSNR {result['psnr']['square']:.1f} dB" in ours.title


def test_inpaint_refuses_to_replace_its_input_or_to_leave_the_image(trained, tmp_path, rng):
    picture(0, rng).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="would replace"):
        ccgan_tf.inpaint(trained, tmp_path / "a.png", out_dir=tmp_path)
    with pytest.raises(UserError, match="nothing to fill it from"):
        ccgan_tf.inpaint(trained, tmp_path / "a.png", box="0,0,52,40", out=tmp_path / "grid.png")
    with pytest.raises(UserError, match="which is 52x40"):
        ccgan_tf.inpaint(trained, tmp_path / "a.png", box="0,0,60,10", out=tmp_path / "grid.png")


def test_inpaint_skips_bad_files_and_refuses_ambiguous_masks(trained, tmp_path, rng, capsys):
    picture(0, rng).save(tmp_path / "b.png")
    (tmp_path / "a.png").touch()
    result = ccgan_tf.inpaint(trained, tmp_path, out_dir=tmp_path / "out")
    assert result["images"] == [tmp_path / "out/b.png"]
    assert "a.png: empty file" in capsys.readouterr().err
    stripes = np.arange(52 * 40).reshape(52, 40) % 40 < 9
    Image.fromarray(stripes).save(tmp_path / "turned.png")
    Image.new("RGBA", (52, 40)).save(tmp_path / "clear.png")
    for name, message in ("turned", "40x52 and the upright image 52x40"), ("clear", "transparent"):
        with pytest.raises(UserError, match=message):
            ccgan_tf.inpaint(trained, tmp_path / "b.png", mask_file=tmp_path / f"{name}.png")
