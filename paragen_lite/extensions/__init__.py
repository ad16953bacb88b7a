"""What is built on the two papers: video, learning from text alone, and self-critical training."""
