# Training as published, on PanNuke's first official split. docs/method.md lists what the paper leaves open.
network: paper
train_split: fold1
validation_split: fold2
epochs: 150
batch: 8
accumulate: 4          # the paper's batch of 32, in parts that fit a GPU
optimiser: adam
learning_rate: 0.001
schedule: constant
augmentation: {rotate: false, zoom: 0, stretch: 0, stain: 0, blur: 0}
losses: {segmentation: 0.7, boundary: 2.0, classes: 1.0}
