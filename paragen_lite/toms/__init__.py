"""TOMS (Mao, Zhou, Wang, Li; IJCAI 2018). `model` and `train` are the paper."""
