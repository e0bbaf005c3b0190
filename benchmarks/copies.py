"""How many edited copies of a folder's photos are recognized, and how many photos are confused.

Usage: python -m benchmarks.copies FOLDER
"""

import itertools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from ccgan_tf.data import identity, loading
from ccgan_tf.data.readers.folder import find_images

PHOTOS = 500
EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "lossless.png": lambda image: image,
    "re-encoded.webp": lambda image: image,
    "re-encoded.jpg": lambda image: image,
    "halved.jpg": lambda image: image.reduce(2),
    "cropped.jpg": lambda x: x.crop((x.width // 25, x.height // 40, x.width, x.height * 19 // 20)),
}

if __name__ == "__main__":
    paths = list(itertools.islice(find_images(sys.argv[1]), PHOTOS))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        for name, edit in EDITS.items():
            copies = [str(Path(scratch, f"{n} {name}")) for n in range(len(paths))]
            for path, copy in zip(paths, copies, strict=True):
                edit(Image.open(path).convert("RGB")).save(copy, quality=70)
            identities = loading.load_files(paths + copies, 32, None).images.identities()
            own, edited = np.split(identity.originals(identities), 2)
            print(f"{name}: {np.mean(own == edited):.1%} found; {len(own) - len({*own})} confused")
