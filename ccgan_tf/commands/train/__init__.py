"""The `train` command: `plan` makes a list of jobs, and `finish` takes each to its end."""
