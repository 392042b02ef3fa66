"""Read tables; save, load and export models."""
