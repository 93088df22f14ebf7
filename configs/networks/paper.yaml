# SBC-UNet3+ as published (Jaafar et al., 2025), at the widths of UNet3+ (Huang et al., 2020).
architecture:
  encoder: plain
  encoder_widths: [64, 128, 256, 512, 1024]
  skip_widths: [64, 64, 64, 64]
  decoder_widths: [320, 320, 320, 320]
  cgm: maps
