"""Scores of found objects against true ones."""
