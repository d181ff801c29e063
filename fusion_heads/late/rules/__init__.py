"""The built-in rules, one to a file."""

from fusion_heads.late.rules import average, bayes, bayes_silence, consensus, context, nms, pool, soft_nms, wbf  # noqa: F401
