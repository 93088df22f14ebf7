"""Stage 7, write: each block goes to every file, and is let go."""
