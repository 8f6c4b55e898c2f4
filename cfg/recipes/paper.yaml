# The WGMG-Net paper's training, without its first stage on COCO. Ask for it with `recipe: paper` in a model YAML.
steps: 10000 # unless `epochs=` is given
decay_at: [0.4, 0.75] # shares of the training at which the learning rate falls
decay_by: 0.1 # The paper does not say; this is the usual step.
crops: [128, 224, 256, 416, 512] # px, one drawn for each batch. The paper's 400 is not a multiple of the stride.
blur: 0.3 # the share of pictures that get Gaussian or motion blur
contrast: 0.25 # the most by which contrast changes

train: # Ultralytics' own settings. Those that you give come first.
  optimizer: Adam
  lr0: 0.00025
  momentum: 0.9
  weight_decay: 0.0
  warmup_epochs: 0
  batch: 8
  nbs: 8
  imgsz: 512
  degrees: 15
  fliplr: 0.5
  flipud: 0.5
  hsv_h: 0.015
  hsv_s: 0.4
  hsv_v: 0.4
  mosaic: 0.0
  close_mosaic: 0
