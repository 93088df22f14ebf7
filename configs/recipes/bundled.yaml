# Trains the bundled `fast` weights further; docs/model-card.md has the command and the data.
start: fast
network: fast
steps: 6700
batch: 8   # in each of two processes
crop: 256
optimiser: muon
learning_rate: 0.0009
encoder_rate: 0.7
weight_decay: 0.1
clip: 3
compile: true

shares:
  consep: 0.16
  monuseg: 0.14
  tnbc: 0.035
  pannuke-sample: 0.04
  brca-m2c: 0.045
  atlas: 0.06
  ocelot: 0.25
  monusac: 0.02
  tumour: 0.05
  epithelium: 0.095
  inflammation: 0.035
  stroma: 0.025
  necrosis: 0.01
  empty: 0.03
augmentation: {zoom: 0.2, stain: 1.1, balance: 0.2, graft: 0.3}
class_weights: {Dead: 1.5}
label_smoothing: 0.03
absent:
  Neoplastic: {instead: Epithelial}
  Epithelial: {instead: Neoplastic, mostly: true}   # these crops are all tumour, with some stroma
losses:
  segmentation: 0.18
  foreground: 0.7
  boundary: 2.0
  boundary_dice: 0.5
  offsets: 3.0
  classes: 1.0
  points: 0.02
validations: 4

# These apply once the network is trained, and do not change it.
decoding: {foreground: 0.5, confidence: 0.79, min_votes: 40, peak_radius: 8}
# With the embedding, the classifier learned the training cases by heart.
classifier: {embedding: false, strays: 0.2, sure: 0.8, penalty: 0.003}
class_bias: {Neoplastic: -0.7, Epithelial: -0.3}
