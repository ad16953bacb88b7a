"""Runs and tables: the profiles, the trained models, and the papers' own numbers."""
