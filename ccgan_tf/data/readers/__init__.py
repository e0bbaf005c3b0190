"""One reader for each kind of `--dataset`."""
