"""WGMG-Net's own layers and losses, in plain PyTorch."""
