"""The `train` command. `command.py` shows its course: a request, a plan of jobs, and each job."""
