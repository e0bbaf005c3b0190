"""Speed and memory, beside fairly written peers. `python -m benchmarks` prints the table."""
