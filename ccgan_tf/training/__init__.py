"""The loop around the step: pacing, checkpoints, logs and health checks."""
