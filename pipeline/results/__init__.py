"""The stored result: its table, its files, and how they are written, loaded and searched."""
