absent:
  Epithelial:
    instead: Neoplastic
    mostly: true
  Neoplastic:
    instead: Epithelial
augmentation:
  balance: 0.2
  graft: 0.3
  noise: 8
  stain: 1.4
  zoom: 0.25
batch: 64
class_weights:
  Dead: 1.5
classifier:
  embedding: false
  penalty: 0.003
  strays: 0.2
  views: 400
clip: 3
compile: true
crop: 256
decoding:
  confidence: 0.76
  foreground: 0.5
  min_votes: 40
  peak_radius: 8
encoder_rate: 0.13
label_smoothing: 0.03
learning_rate: 0.0015
losses:
  boundary: 2.0
  boundary_dice: 0.5
  classes: 1.0
  foreground: 0.7
  offsets: 3.0
  points: 0.02
  segmentation: 0.18
minutes: 4.7
network: teacher
optimiser: muon
pretrained_encoder: /tmp/w/convnext.safetensors
shares:
  atlas: 0.06
  brca-m2c: 0.045
  consep: 0.16
  empty: 0.03
  epithelium: 0.095
  inflammation: 0.035
  monusac: 0.02
  monuseg: 0.14
  necrosis: 0.01
  ocelot: 0.25
  pannuke-sample: 0.04
  stroma: 0.025
  tnbc: 0.035
  tumour: 0.05
start: null
validations: 2
weight_decay: 0.1
