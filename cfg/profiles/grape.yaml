# Bunches of grapes. Counts are of the berries that can be seen.
format_version: 1
name: grape
bunch:
  loose_gap_ratio: 0.2
  very_loose_gap_ratio: 0.3
  # hole_px: 50  # the paper's rule, which fits one berry size only
grades: # an example, since the paper does not publish its rule: set your own
  - name: A
    when:
      compactness_type: {max: 1}
      berry_count: {min: 30}
  - name: B
    when:
      compactness_type: {max: 2}
      berry_count: {min: 20}
  - name: C
