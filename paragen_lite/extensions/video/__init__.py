"""Paragraphs about videos (RTT-GAN section 4.6)."""
