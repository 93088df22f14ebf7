"""The SBC-UNet3+ network."""

from .sbc import Logits, Maps, SBCUNet3Plus

__all__ = ["Logits", "Maps", "SBCUNet3Plus"]
