"""A researcher's own block, as docs/wgmg-net.md shows it."""

from torch import nn


class Sharpen(nn.Module):
    def __init__(self, channels, kernel=3):
        super().__init__()
        self.blur = nn.Conv2d(channels, channels, kernel, padding=kernel // 2, groups=channels)

    def forward(self, x):
        return 2 * x - self.blur(x)
