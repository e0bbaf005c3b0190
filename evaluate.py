"""The same as `ccgan evaluate`. See `python evaluate.py --help`."""

from ccgan_tf.cli import main

if __name__ == "__main__":
    main("evaluate")
