"""RTT-GAN that learns from paragraphs alone, and sees its first picture when it writes."""
