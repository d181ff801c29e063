"""Every large CPU tensor is fresh memory, which Linux hands over 4 kB at a time unless torch asks for huge pages.

Torch reads this switch once, when it allocates its first tensor.
"""

import os

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
