"""Scores on held-out images, and the tables that show them."""
