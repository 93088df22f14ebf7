"""Presets that resolve by name: networks, training recipes and clusters."""
