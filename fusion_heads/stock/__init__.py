"""Turning a stock MMDetection config into a fusion config. Config files call this, so nothing here imports torch."""

from fusion_heads.stock.convert import to_fusion

__all__ = ["to_fusion"]
