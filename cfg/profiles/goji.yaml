# Dried goji berries on a tray.
# These colour references are from the goji paper's rig. Replace them with yours:
#   wgmg calibrate --class normal=DIR --class stale=DIR --out my-goji.yaml
format_version: 1
name: goji
colour:
  # The paper's spreads are between photos. Single berries differ more, so these are about half as wide again.
  classes:
    normal:
      mean: {hue: 9, value: 112.8, red: 112.8, contrast: 0.40, brightness: 67.2}
      spread: {hue: 32, value: 16, red: 16, contrast: 0.06, brightness: 10}
    stale:
      mean: {hue: 147, value: 62.6, red: 62.6, contrast: 0.35, brightness: 42.2}
      spread: {hue: 44, value: 11, red: 11, contrast: 0.12, brightness: 7}
  weights: {hue: 0.5, value: 3.5, red: 3.5, contrast: 2, brightness: 2}
  threshold: 2.5
limits: # an example: set your own
  stale_share: 0.05
