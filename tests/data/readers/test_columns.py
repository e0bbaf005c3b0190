"""Which columns hold the paths, the labels and the splits."""

import pytest

from ccgan_tf import UserError
from ccgan_tf.data.readers.table import list_table


@pytest.fixture
def read(tmp_path):
    """Takes rows with spaces between them. Gives "split:labels" for a.jpg, b.jpg and so on."""
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()

    def read(text):
        (tmp_path / "x.csv").write_text(text.replace(" ", "\n"))
        return " ".join(f"{e.split}:{'|'.join(e.labels)}" for e in list_table(tmp_path / "x.csv"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "filename,class a.jpg,cat b.jpg,dog",
        "ImageID,Category a,cat b,dog",
        ",image_path,target 0,a.jpg,cat 1,b.jpg,dog",
        "Bild,species a.jpg,cat b.jpg,dog",
        "id,image,choice,annotator b,a.jpg,cat,1 a,b.jpg,dog,1",
        "id,image_id,breed 1,a,cat 2,b,dog",
        "file_name,file_path,class_id,class_name a.jpg,./a.jpg,0,cat b.jpg,./b.jpg,1,dog",
        "filename,path,class,label b.jpg,a.jpg,x,cat a.jpg,b.jpg,x,dog",
        "filename,cat,dog a.jpg,1,0 b.jpg,0,1",
        "filename,width,cat,dog,Unlabeled a.jpg,64,1.0,0.0,0 b.jpg,48,0.0,1.0,0",
        "filename,cat,dog a.jpg,TRUE,FALSE b.jpg,FALSE,TRUE",
        "filename,cat,dog a.jpg,1.0e+00,0.0e+00 b.jpg,0.0e+00,1.0e+00",
        "path,label,stage a.jpg,cat,dev b.jpg,dog,test",
        "path,label,set a.jpg,cat,train b.jpg,dog,bus",
        "filename,cat,dog a.jpg,x, b.jpg,,x",
        "filename,cat,dog a.jpg,1,-1 b.jpg,-1,1",
        "path,label,type a.jpg,cat,train b.jpg,dog,bus",
        "path,label,set a.jpg,cat,test b.jpg,dog,control",
        "path,label,type a.jpg,cat,valid b.jpg,dog,valid",
        "path,class_label a.jpg,cat b.jpg,dog",
        "path,label,split,set a.jpg,cat,train,train b.jpg,dog,train,test",
    ],
)
def test_headers(read, text):
    assert read(text) == "train:cat train:dog"


@pytest.mark.parametrize(
    ("header", "cells", "split"),
    [
        ("set", ("train", "test"), "test"),
        ("subset", ("", "validation"), "val"),
        ("Usage", ("Training", "PublicTest"), "test"),
        ("purpose", ("train", "dev"), "val"),
        ("is_valid", ("False", "True"), "val"),
        ("is_test", ("", "1"), "test"),
        ("is_train", ("1", "0"), "test"),
        ("is_valid,is_test", ("0,0", "0,1"), "test"),
    ],
)
def test_split_columns(read, header, cells, split):
    assert (
        read(f"path,label,{header} a.jpg,x,{cells[0]} b.jpg,y,{cells[1]}") == f"train:x {split}:y"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("path,label,split a.jpg,x,train b.jpg,y,unlabeled", "train:x train:"),
        (
            "path,x,y,set a.jpg,1,1,test b.jpg,0,1,unlabeled c.jpg,,,train",
            "test:x|y train: train:",
        ),
        ("path,bus,train,is_valid a.jpg,1,0,0 b.jpg,0,1,1", "train:bus val:train"),
        ("path,is_bus,is_train a.jpg,1,0 b.jpg,0,1", "train:is_bus train:is_train"),
        ("path,NA,none a.jpg,1,0 b.jpg,0,1", "train:NA train:none"),
        ("path,label a.jpg,train b.jpg,test", "train:train train:test"),
        ("path,label,set a.jpg,x,labeled b.jpg,y,unlabeled", "train:x train:"),
        ("path,y a.jpg,0 b.jpg,1 c.jpg,2", "train:0 train:1 train:2"),
        ("id,has_cactus a.jpg,1 b.jpg,0", "train:1 train:0"),
    ],
)
def test_labels_beside_splits(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,file,label a.jpg,b.jpg,x", "image and file, which differ"),
        ("path,species,breed a.jpg,dog,pug b.jpg,dog,husky", "species and breed, which differ"),
        ("path,label,set,is_valid a.jpg,x,train,1 b.jpg,y,test,0", "set and is_valid"),
        ("path,label,set a.jpg,x,train b.jpg,y,test c.jpg,y,tset", "row 4: the split 'tset'"),
        ("path,label,set a.jpg,x,train b.jpg,y,train c.jpg,y,query", "row 4: the split 'query'"),
        ("path,cat,dog a.jpg,1,0 b.jpg,0,1 c.jpg,0,2", "row 4, has '2' in the column dog"),
        ("path,cat,dog a.jpg,1,0 b.jpg,0,1 c.jpg,0,-1", "row 4, has '-1'"),
        ("path,label,valid a.jpg,cat,1 b.jpg,dog,0", "may hold images out by its column valid"),
        ("path,label,partition a.jpg,cat,0 b.jpg,dog,2", "by its column partition"),
        ("path,label,set a.jpg,x,train b.jpg,y,testA", "the split 'testa'"),
        ("path,rust,scab a.jpg,1,0 b.jpg,0,1 c.jpg,0,0", "row 4, has none of the classes"),
        ("path,Art,x,y a.jpg,cat,1,1 b.jpg,dog,0,1 c.jpg,cat,1,0 c.jpg,dog,1,0", "classes in Art"),
        ("path,width a.jpg,64 b.jpg,48", "no label column"),
    ],
)
def test_ambiguous_columns_are_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)
