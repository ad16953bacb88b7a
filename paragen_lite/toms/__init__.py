"""TOMS (Mao, Zhou, Wang, Li; IJCAI 2018) and the baselines of its tables."""
