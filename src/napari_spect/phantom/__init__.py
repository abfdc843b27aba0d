"""From any image to a phantom: background, mask and resampling; the samples."""
