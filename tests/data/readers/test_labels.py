"""What label cells mean."""

import csv

import pytest

from ccgan_tf import UserError
from ccgan_tf.data.readers.table import label_cell, list_table


@pytest.fixture
def read(tmp_path):
    def read(cells, header="label", folders=False):
        rows = [(f"{c if folders else '.'}/{n:02}.jpg", c) for n, c in enumerate(cells)]
        for path, _ in rows:
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).touch()
        with (tmp_path / "x.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", *header.split(",")), *rows])
        return ["|".join(entry.labels) for entry in list_table(tmp_path / "x.csv")]

    return read


@pytest.mark.parametrize("classes", [["cat", "dog"], ["0", "1", "2"]])
def test_placeholders_are_no_labels(read, classes):
    marks = [
        "-1",
        "-1.0",
        "\u22121",
        "NA",
        "nan",
        "N/A",
        "#N/A",
        "<NA>",
        "NULL",
        "?",
        "unlabeled",
        "no label",
    ]
    assert read(classes + marks) == classes + [""] * len(marks)


@pytest.mark.parametrize(
    "cells",
    [
        ["-1", "1"],
        ["-2", "-1", "0", "1"],
        ["EU", "NA", "AS"],
        ["Na", "K", "Ca"],
        ["Na+", "K+"],
        ["+", "-"],
        ["crack", "none", "unknown", "train", "test tube"],
        ["torn label", "no label"],
        ["1.1", "1.10", "007", "7"],
        ["0.0", "1.0"],
        ["red fox", "red panda", "fox", "panda"],
        ["dog", "hot dog", "bear", "polar bear", "brown bear"],
        ["apple", "apple scab", "tomato", "tomato blight"],
        ["Smith, John", "Smith, Jane", "Doe, John", "cat"],
        ["0,5", "1,5", "2"],
        ["[blank]", "(other)", "cat"],
    ],
)
@pytest.mark.parametrize("header", ["label", "labels"])
def test_classes_that_look_like_something_else(read, cells, header):
    assert read(cells, header) == cells


def test_a_placeholder_that_names_its_images_folder_is_a_class(read):
    assert read(["-1", "NA", "cat"], folders=True) == ["-1", "NA", "cat"]


def test_one_number_in_two_spellings_is_one_class(read):
    assert read(["0", "1", "0.0", "1.00", "2.0", "1.000e+00"]) == list("010121")


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";"])
def test_tags(read, separator):
    tags = ["rust", "scab", "spot", "rust|scab", "scab|spot", "rust|spot"]
    assert read([cell.replace("|", separator) for cell in tags]) == tags


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("tags", ["clear primary", "primary water"], ["clear|primary", "primary|water"]),
        ("tags", ["red fox", "red panda"], ["red fox", "red panda"]),
        ("tags", ["red fox, snow", "owl"], ["red fox|snow", "owl"]),
        ("Target", ["16 0", "0", "16"], ["16|0", "0", "16"]),
        ("label", ["[0, 1, 0]", "[1. 0. 0.]"], ["1", "0"]),
        ("label", ["[0, 2]", "[1]", "[]"], ["0|2", "1", ""]),
        ("label", ["[cat]", "[cat, dog]"], ["cat", "cat|dog"]),
        ("label", ['["Smith, John"]', '["h\\u00e9ron"]'], ["Smith, John", "héron"]),
    ],
)
def test_other_forms_of_tags(read, header, cells, expected):
    assert read(cells, header) == expected


@pytest.mark.parametrize(
    "cell",
    [
        '["red fox", "owl"]',
        "['red fox', 'owl']",
        "['red fox' 'owl']",
        "('red fox', 'owl')",
        "{'red fox', 'owl'}",
        '{"choices": ["red fox", "owl"]}',
        '[{"id": 1, "label": "red fox"}, {"id": 2, "label": "owl"}]',
        "{'red fox': True, 'cat': False, 'owl': True}",
    ],
)
def test_lists_and_json(read, cell):
    assert read([cell, "owl"]) == ["red fox|owl", "owl"]


@pytest.mark.parametrize(
    "cells",
    [
        ["apple", "pie", "apple pie"],
        ["Paris", "Rome", "Paris, Texas"],
        ["a", "b", "Smith, John", "a, b"],
        ["0", "1", "-1"],
        ["EMEA", "APAC", "NA"],
    ],
)
def test_an_ambiguous_cell_is_refused_and_the_remedy_works(read, cells):
    with pytest.raises(UserError, match=r"row 4: .* may be .* exact_label"):
        read(cells)
    assert read(cells, "exact_label") == cells


def test_the_column_tags_settles_it_the_other_way(read):
    assert read(["apple", "pie", "apple pie"], "tags") == ["apple", "pie", "apple|pie"]


def test_json_without_classes_is_refused(read):
    with pytest.raises(UserError, match=r"row 2: the classes in .* are not clear"):
        read(['{"x": 5, "y": 7}'])


@pytest.mark.parametrize("header", ["label,confidence", "label,split,guess"])
def test_our_own_files_give_back_their_classes(read, header):
    classes = ["-1", "0", "1", "apple", "pie", "apple pie", "Paris", "Paris, Texas"]
    assert read([label_cell([name]) for name in classes], header) == classes
