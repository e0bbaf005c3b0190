"""The options: their declarations, the recipes that fill them in, and the table of methods."""
