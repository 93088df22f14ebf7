"""Recipes, augmentation, losses and the trainer."""
