"""Everything that exists only because MMDetection 3.3, MMEngine and mmcv 2.1 are frozen."""
