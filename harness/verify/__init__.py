"""Properties, and the engine that checks them in isolated processes."""
