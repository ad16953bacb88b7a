"""Scores: pycocoevalcap, Instance Coverage, facts, repetition, votes, and their intervals."""
