"""Everything that registers with MMDetection. A config loads it with `custom_imports`.

Every module of this package is imported, so a new file's registered classes need no line here.
"""

import importlib
import pkgutil

from fusion_heads.compat.startup import explaining_opencv, use_huge_pages

use_huge_pages()
with explaining_opencv():
    for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(_module.name)
