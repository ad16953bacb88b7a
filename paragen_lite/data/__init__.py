"""Data sets: records, readers, downloads, and the drawn scenes and clips."""
