"""Appearance grades learned from sorted photos: a pretrained network's features, and an SVM."""
