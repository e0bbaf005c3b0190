"""What is made from a trained network: scores, tables, grids, the report and the exports."""
