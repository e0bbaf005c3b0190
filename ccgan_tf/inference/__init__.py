"""Trained networks at work: classifying images and filling holes."""
