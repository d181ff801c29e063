"""Moved to `fusion_heads.key_values`."""

from fusion_heads.key_values import key_values

__all__ = ["key_values"]
