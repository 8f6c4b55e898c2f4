format_version: 1
name: goji
colour_card: true
close_ups: false
size:
  undersized_below: 0.6
classes: []
colour:
  classes:
    normal:
      mean:
        hue: 9.0
        value: 112.8
        red: 112.8
        contrast: 0.4
        brightness: 67.2
      spread:
        hue: 32.0
        value: 16.0
        red: 16.0
        contrast: 0.06
        brightness: 10.0
    stale:
      mean:
        hue: 147.0
        value: 62.6
        red: 62.6
        contrast: 0.35
        brightness: 42.2
      spread:
        hue: 44.0
        value: 11.0
        red: 11.0
        contrast: 0.12
        brightness: 7.0
  weights:
    hue: 0.5
    value: 3.5
    red: 3.5
    contrast: 2.0
    brightness: 2.0
  threshold: 2.5
  card_corrected: false
grades: []
object_grades: []
limits:
  stale_share: 0.05
