"""The built-in rules, one to a file."""

from fusion_heads.late.rules import (  # noqa: F401
    average,
    bayes,
    bayes_silence,
    blend,
    consensus,
    context,
    mocae,
    nms,
    pool,
    proben,
    soft_nms,
    stack,
    wbf,
)
