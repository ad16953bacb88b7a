"""TOMS (Mao, Zhou, Wang, Li; IJCAI 2018) and its baseline NIC (Vinyals et al., CVPR 2015)."""
