"""From a batch to an update, and the loop around that step."""
