"""The built-in rules, one to a file."""

from fusion_heads.late.rules import average, bayes, nms, pool  # noqa: F401
