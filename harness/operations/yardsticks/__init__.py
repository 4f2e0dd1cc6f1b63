"""The second instrument for a single result: its typical error against a plain computation's.

The sound bound allows for every rounding pointing the same way, and lost precision can hide under
it. Each yardstick starts from a cheap estimate and works harder only for a result that exceeds it.
"""
