from fusion_heads.data.tiling import to_scenes

__all__ = ["to_scenes"]
