# The recipe of the bundled `fast` weights; docs/model-card.md has the command and the data.
start: fast
minutes: 90
batch: 12
crop: 192
optimiser: muon
learning_rate: 0.001
encoder_rate: 0.6
weight_decay: 0.1
clip: 3
compile: true

shares: {consep: 0.35, monuseg: 0.20, tnbc: 0.04, pannuke-sample: 0.10, brca-m2c: 0.13, atlas: 0.18}
augmentation: {zoom: 0.33, stain: 1.0, balance: 0.2}
class_weights: {Dead: 2.0, Epithelial: 1.5}
label_smoothing: 0.05
absent:
  Neoplastic: {instead: Epithelial}
  Epithelial: {instead: Neoplastic, at_least: 0.65}   # these crops are all tumour, with some stroma
losses:
  segmentation: 0.18
  foreground: 0.7
  boundary: 2.0
  boundary_dice: 0.5
  offsets: 3.0
  classes: 0.6
  absent: 0.25
  points: 0.02
