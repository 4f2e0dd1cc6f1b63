"""Argument rules, types and errors that every implementation shares."""
