"""SBC-UNet3+: the network, its decoding, training and scoring. Knows nothing of slides."""
