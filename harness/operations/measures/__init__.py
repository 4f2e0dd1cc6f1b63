"""The error measures, one module for each family of operations. docs/judging.md derives them."""
