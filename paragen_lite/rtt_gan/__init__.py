"""RTT-GAN (Liang, Hu, Zhang, Gan and Xing, ICCV 2017), and the baselines of its Table 1."""
