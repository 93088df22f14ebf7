# What the bundled weights learn from: the first three stages of ConvNeXt-T, and wide decoders.
architecture:
  encoder: convnext
  encoder_widths: [96, 192, 384]
  skip_widths: [48, 64]
  decoder_widths: [128, 160]
  light_skips: true
  channel_attention: false
  offsets: true
  cgm: features
  cgm_width: 96
  context_width: 192
