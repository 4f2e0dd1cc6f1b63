"""Loading a backend, moving arrays to and from it, and thin adapters for other libraries."""
