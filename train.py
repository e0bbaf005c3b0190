"""The same as `ccgan train`. See `python train.py --help`."""

from ccgan_tf.cli import main

if __name__ == "__main__":
    main("train")
