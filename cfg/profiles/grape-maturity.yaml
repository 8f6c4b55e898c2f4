# Bunches on the vine, by a model that `wgmg learn` has trained on the three classes of the CERTH dataset.
# Shares are of the bunches' number. Give each block of the vineyard its own lot.
format_version: 1
name: grape-maturity
colour_card: false
classes: [Immature, Semi Mature, Mature]
grades: # harvest readiness. An example, since the paper gives no rule: set your own
  - name: ready
    when:
      mature_share: {min: 0.8}
      immature_share: {max: 0.05}
  - name: ripening
    when:
      immature_share: {max: 0.5}
  - name: not ready
limits: # A lot is accepted once enough photos show, with 95% confidence, that it is within both.
  immature_share: 0.05
  semi_mature_share: 0.15
