# Seeds, grains and beans in one layer.
format_version: 1
name: seeds
size:
  undersized_below: 0.6 # of the median area; or use undersized_below_mm, a sieve's width
limits: # an example: set your own
  broken_share: 0.05
  undersized_share: 0.1
