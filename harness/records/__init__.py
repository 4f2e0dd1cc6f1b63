"""Run folders, their records, and the comparison of two runs."""
