"""RTT-GAN's Table 3: a blind ballot for people to fill in, and the tally of their votes."""
