"""What is made from a trained run: scores, tables, the report, in-paintings and suggestions."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from helpers import picture, write_classes
from PIL import Image, ImageOps

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.commands.suggest import pick_varied
from ccgan_tf.config import recipes
from ccgan_tf.config.options import MASKS
from ccgan_tf.data import sources
from ccgan_tf.inference.classifier import Inpaintings
from ccgan_tf.results import grids as grid
from ccgan_tf.results.summary import summarize
from ccgan_tf.results.tables import render
from ccgan_tf.run import Run
from ccgan_tf.training import health


def test_new_data_is_matched_by_name_and_unknown_classes_are_named(trained, tmp_path, capsys):
    write_classes(tmp_path, {"zebra": 2, "other": 1, "PLAIN": 5}, seed=3)
    [run] = ccgan_tf.evaluate(trained, dataset=tmp_path)["runs"]
    assert (run["images"], run["classes"]["plain"]) == (5, {"score": 1, "images": 5})
    assert "does not know these classes: other, zebra" in capsys.readouterr().err


def test_images_that_were_trained_on_are_not_scored(trained, photos):
    assert ccgan_tf.evaluate(trained, dataset=photos)["runs"][0]["images"] == 9


def test_images_of_the_pool_are_not_scored_either(trained, photos, tmp_path):
    write_classes(tmp_path, {"plain": 2}, seed=8)
    shutil.copytree(photos / "unlabeled", tmp_path / "plain/from the pool")
    assert ccgan_tf.evaluate(trained, dataset=tmp_path)["runs"][0]["images"] == 2


def copy_with(trained, place, **changes):
    shutil.copytree(trained, place)
    config = json.loads((place / "config.json").read_text())
    (place / "config.json").write_text(json.dumps(config | changes))
    return place


def test_a_run_away_from_its_data_shows_its_stored_score(trained, tmp_path, capsys):
    run = copy_with(trained, tmp_path / "run", dataset=str(tmp_path / "gone"))
    assert ccgan_tf.evaluate(run)["mean"] == Run(trained).evaluation()["score"]
    assert "stored" in capsys.readouterr().err
    assert "95% interval" in ccgan_tf.report(run, out=tmp_path / "page.html").read_text()


def test_tables_compare_methods_name_missing_folds_and_mark_published_figures(trained, tmp_path):
    evaluations = []
    for method, fold, score in ("ccgan", 0, 0.5), ("ccgan", 2, 0.6), ("ccgan2", 0, 0.7):
        changes = {"dataset": "stl10", "recipe": "paper", "method": method, "fold": fold}
        run = copy_with(trained, tmp_path / f"{method}{fold}", image_size=64, **changes)
        evaluations.append(Run(trained).evaluation() | changes | {"run": str(run), "score": score})
    text = render(summarize(evaluations))
    assert "Missing folds: 1, 3, 4, 5, 6, 7, 8, 9" in text
    assert re.search(r"CC-GAN +2 +55\.00 ± 7\.07 +75\.67\nCC-GAN² +1 +70\.00 +77\.79", text)
    assert "not measured here" in text
    assert summarize(evaluations)["mean"] is None
    assert summarize(evaluations[:2])["mean"] == pytest.approx(0.55)


def test_the_report_is_self_contained_and_escapes_names(trained):
    page = (trained / "report.html").read_text()
    assert "&lt;b&gt;é" in page
    assert "<b>é" not in page
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}
    for part in (
        "95% interval",
        "by class",
        "Confusion",
        "mistakes",
        "curves",
        "In-painting",
        "--width=4",
    ):
        assert part in page


def rows_with(real, fake, variety):
    values = {"real_score": real, "fake_score": fake, "variety": variety}
    return [{"stage": "train", "step": 500 + n, **values} for n in range(health.WINDOW)]


def test_health_findings():
    assert health.diagnose(rows_with(0.7, 0.3, 0.8)) == []
    assert health.diagnose(rows_with(0.7, 0.3, 0.8) + rows_with(1, 0, 0)[:2]) == []
    assert ["won outright" in f for f in health.diagnose(rows_with(0.99, 0.01, 0.8))] == [True]
    assert ["collapsed" in f for f in health.diagnose(rows_with(0.7, 0.3, 0.02))] == [True]


def test_the_report_repeats_health_findings(trained, tmp_path):
    run = Run(shutil.copytree(trained, tmp_path / "run"))
    for row in rows_with(0.99, 0.01, 0.8):
        run.append_metrics(row)
    assert "won outright" in ccgan_tf.report(run.path, out=tmp_path / "page.html").read_text()


def test_psnr_and_rows_of_the_grid():
    original, keep = np.zeros((1, 4, 4, 3), np.uint8), np.ones((1, 4, 4, 1), bool)
    keep[:, :2] = False
    filled = np.where(keep, 255, 51).repeat(3, -1).astype(np.uint8)
    result = Inpaintings(original, original, original, filled, filled, filled, keep)
    assert grid.hole_psnr(filled, result) == pytest.approx([20 * np.log10(5)])
    titles = [row.title.split()[0] for row in grid.stage_rows(result, whole=True)]
    assert titles == [
        "Original",
        "Masked",
        "Low-resolution",
        "Bilinear",
        "In-painting",
        "Generated",
    ]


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


def test_inpaint_refuses_to_replace_its_input_or_to_leave_the_image(trained, tmp_path, rng):
    picture(0, rng).save(tmp_path / "a.png")
    with pytest.raises(UserError, match="would replace"):
        ccgan_tf.inpaint(trained, tmp_path / "a.png", out_dir=tmp_path)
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


def test_picks_are_uncertain_and_varied():
    features = np.array([[1.0, 0], [1, 0.01], [0, 1], [-1, -1]])
    assert pick_varied(features, np.array([1.0, 0.99, 0.6, 0.01]), 2) == [0, 2]


def test_suggestions_can_be_filled_in_and_trained_on(trained, tmp_path):
    out = tmp_path / "next/to_label.csv"
    suggested = ccgan_tf.suggest(trained, out=out, count=5)
    assert len(set(suggested)) == 5
    with out.open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    for row in rows[1:6]:
        assert row[1] == ""
        row[1] = "plain"
    with out.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    dataset = sources.load(recipes.resolve({"dataset": out, "image_size": 32}))
    assert dataset.classes == Run(trained).settings().classes
    assert (len(dataset.labeled), len(dataset.unlabeled), len(dataset.held_out)) == (41, 19, 9)
    assert set(suggested) <= set(dataset.labeled.images.names())
    with pytest.raises(UserError, match="may hold your labels"):
        ccgan_tf.suggest(trained, out=out)
