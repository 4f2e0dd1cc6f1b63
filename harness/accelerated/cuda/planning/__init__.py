"""What the CUDA code decides, as pure functions of shapes, strides, types and options."""
