"""`python -m ccgan_tf` is the `ccgan` command."""

from ccgan_tf.cli import main

main()
