"""Convolutions that only a CPU uses. On a GPU, cuDNN chooses the algorithm."""
