"""What a study leaves behind: a record for each row and seed, in a folder that leads back to the study."""

from fusion_heads.study.records.tables import write_tables

__all__ = ["write_tables"]
