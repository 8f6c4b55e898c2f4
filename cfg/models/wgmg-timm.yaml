# WGMG-Net on another backbone. The scale sets the neck's size, and the depth of the paper's ResNet.
#   wgmg-timm-n.yaml      the pretrained backbone named below
#   wgmg-resnet18-n.yaml  any other timm model, by its name
#   wgmg-resnet-n.yaml    the paper's backbone, trained from scratch by the paper's recipe

nc: 1
scales: # depth, width, most channels
  n: [0.50, 0.25, 1024]
  s: [0.50, 0.50, 1024]
  m: [0.50, 1.00, 512]
  l: [1.00, 1.00, 512]

wgmg:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k # any convolutional timm model, or resnet for the paper's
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
  - [-1, 1, Backbone, []]
  - [0, 1, Level, [256, 4]] # width, stride
  - [-1, 1, MSFM, []] # 2
  - [-1, 1, Conv, [128, 3, 2]]
  - [0, 1, Level, [256, 8]] # 4
  - [0, 1, Level, [512, 16]] # 5
  - [0, 1, Level, [1024, 32]]
  - [-1, 1, SPPF, [1024, 5]] # 7

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 5], 1, Concat, [1]]
  - [-1, 2, C3k2, [512, False]] # 10
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 4, 3], 1, Concat, [1]]
  - [-1, 2, C3k2, [256, False]]
  - [-1, 1, Attention, []] # 14
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 10], 1, Concat, [1]]
  - [-1, 2, C3k2, [512, False]] # 17
  - [-1, 1, Conv, [512, 3, 2]]
  - [[-1, 7], 1, Concat, [1]]
  - [-1, 2, C3k2, [1024, True]] # 20
  - [[14, 17, 20, 2], 1, CountSegment, [nc, 32, 256]]
