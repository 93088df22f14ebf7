# The default for `sbc-wsi train slide.svs`: adapts a trained model to a few of the user's own annotations.
start: fast
minutes: 15
steps: 4000            # a GPU gets here long before the minutes are up
batch: 8
crop: 192
optimiser: adam
learning_rate: 0.0008
encoder_rate: 0.15
clip: 3
freeze_norms: true
validations: 5
# Users' classes often go by size or by darkness, so these change little.
augmentation: {zoom: 0.03, stretch: 0.05, stain: 0.4, balance: 0.7}
label_smoothing: 0.02
losses: {segmentation: 0.18, foreground: 0.7, boundary: 2.0, boundary_dice: 0.5, offsets: 3.0, classes: 1.5, points: 0.05}
