"""Figures, in one theme."""
