"""Layers that compute what MMDetection's do, from the same parameters, in less time.

They work on whole batches, padded to fixed shapes with a mask beside them, so that a GPU is never waited for once
per image. Shapes: B images, N priors (anchors or proposals), G boxes, S samples, R RoIs, C channels, K classes.
"""
