"""Scores: pycocoevalcap, Instance Coverage, facts, repetition, and their intervals."""
