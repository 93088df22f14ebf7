# The recipe of the bundled `fast` weights; docs/model-card.md has the command and the data.
start: fast
steps: 6500
batch: 12
crop: 192
optimiser: muon
learning_rate: 0.0006
encoder_rate: 0.6
weight_decay: 0.1
clip: 3
compile: true

shares: {consep: 0.36, monuseg: 0.21, tnbc: 0.03, pannuke-sample: 0.10, brca-m2c: 0.12, atlas: 0.18}
augmentation: {zoom: 0.25, stain: 0.85, balance: 0.2}
class_weights: {Dead: 2.0, Epithelial: 1.3}
label_smoothing: 0.05
absent:
  Neoplastic: {instead: Epithelial}
  Epithelial: {instead: Neoplastic, mostly: true}   # these crops are all tumour, with some stroma
losses:
  segmentation: 0.18
  foreground: 0.7
  boundary: 2.0
  boundary_dice: 0.5
  offsets: 3.0
  classes: 0.8
  points: 0.02
validations: 5

# Chosen after training, which they do not affect.
class_bias: {Neoplastic: 0.15}
decoding: {foreground: 0.5, confidence: 0.76, min_votes: 40, peak_radius: 8, regional: [Neoplastic, Epithelial]}
