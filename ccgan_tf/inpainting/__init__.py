"""In-painting grids and full-size results."""
