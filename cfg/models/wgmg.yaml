# WGMG-Net: a YOLO11-seg graph with wavelet detail (MSFM), fused attention (BFEAM) and a count head.
# Ask for it as wgmg-n.yaml, wgmg-s.yaml, wgmg-m.yaml or wgmg-l.yaml; the letter picks the scale.
# A copy of your own gets its scale from a name that ends the same way, or from a `scale:` key.

nc: 1
scales: # depth, width, most channels
  n: [0.50, 0.25, 1024]
  s: [0.50, 0.50, 1024]
  m: [0.50, 1.00, 512]
  l: [1.00, 1.00, 512]

wgmg:
  wavelet: haar # of MSFM: any discrete wavelet that PyWavelets knows, or none
  attention: bfeam # or none, channel, spatial, self, se, cbam
  counting: density # or head, literal, masks
  edges: wavelet # or none, features, fine
  recipe: none # or paper, or a recipe file
  gains:
    mask: 5.0 # of the three mask terms together
    bce: 0.4
    dice: 0.4
    lovasz: 0.2
    count: 1.0

# from, repeats, layer, arguments
backbone:
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 2, C3k2, [256, False, 0.25]] # 2: stride 4
  - [-1, 1, MSFM, []] # 3
  - [-1, 1, Conv, [256, 3, 2]]
  - [-1, 2, C3k2, [512, False, 0.25]] # 5: stride 8
  - [-1, 1, Conv, [512, 3, 2]]
  - [-1, 2, C3k2, [512, True]] # 7: stride 16
  - [-1, 1, Conv, [1024, 3, 2]]
  - [-1, 2, C3k2, [1024, True]]
  - [-1, 1, SPPF, [1024, 5]]
  - [-1, 2, C2PSA, [1024]] # 11: stride 32

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 7], 1, Concat, [1]]
  - [-1, 2, C3k2, [512, False]] # 14
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 5], 1, Concat, [1]]
  - [-1, 2, C3k2, [256, False]]
  - [-1, 1, Attention, []] # 18: stride 8, which makes the prototypes and the count
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 14], 1, Concat, [1]]
  - [-1, 2, C3k2, [512, False]] # 21: stride 16
  - [-1, 1, Conv, [512, 3, 2]]
  - [[-1, 11], 1, Concat, [1]]
  - [-1, 2, C3k2, [1024, True]] # 24: stride 32
  - [[18, 21, 24, 3], 1, CountSegment, [nc, 32, 256]] # three levels, then the map that sharpens the edges
