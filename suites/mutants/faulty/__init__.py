"""Backends with one plausible mistake each, in one file for each kind of mistake."""
