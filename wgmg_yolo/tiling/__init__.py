"""Cutting a photo into tiles, and putting the tiles' objects back together."""
