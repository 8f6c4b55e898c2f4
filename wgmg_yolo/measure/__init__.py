"""Traits of objects, as pure functions."""
