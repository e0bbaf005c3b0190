"""One module a command. Each takes checked options and runs, and returns a record."""
