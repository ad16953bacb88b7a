"""RTT-GAN (Liang et al., ICCV 2017). `generator`, `critics` and `train` are the paper."""
