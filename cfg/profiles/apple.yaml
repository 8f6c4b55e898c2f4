# Apples in one layer, each graded by the worst of its size, defects, colour and shape.
# Name your defect model here or with --defects; `wgmg defects train` makes one. With no scale, size is left out.
format_version: 1
name: apple
close_ups: true
# defects: apple.defects  # relative to this file
object_grades: # The sizes are the paper's. It gives no numbers for the rest, so those are examples: set your own.
  - name: A
    when:
      diameter_mm: {min: 75}
      defect_share: {max: 0.005}
      hue_spread: {max: 25}
      lopsidedness: {max: 0.05}
  - name: B
    when:
      diameter_mm: {min: 65}
      defect_share: {max: 0.03}
      lopsidedness: {max: 0.12}
  - name: C
    when:
      diameter_mm: {min: 55}
      defect_share: {max: 0.12}
  - name: D
