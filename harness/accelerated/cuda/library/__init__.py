"""The operations on cuBLAS and cuSOLVER."""
