"""Variants as data, one cached runner, tables, claims and the benchmark."""
