"""`harness check`: is this result wrong, or is the matrix ill-conditioned?"""
