"""Downloading the public data sets."""
