"""Reading rows from CSV and JSON, and turning them into signals."""
