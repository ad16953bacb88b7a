"""Data sets: records, readers, the drawn scenes, vocabulary and batches."""
