"""Runs a network on the fastest back end for the device."""
