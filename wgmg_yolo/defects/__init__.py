"""Surface defects, pixel by pixel."""
