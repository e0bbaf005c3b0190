"""The same as `ccgan inpaint`. See `python inpaint.py --help`."""

from ccgan_tf.cli import main

if __name__ == "__main__":
    main("inpaint")
