"""Makes models. The only package that imports torch, which is the `train` extra."""
