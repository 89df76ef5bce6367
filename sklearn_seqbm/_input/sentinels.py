"""The two symbols that every model adds to the alphabet."""

from enum import Enum
from typing import Any


class Sentinel(Enum):
    """A marker that equals no symbol of the user's."""

    __module__ = "sklearn_seqbm"

    END = "END"
    UNKNOWN = "UNKNOWN"

    def __repr__(self) -> str:
        return f"<{self.name}>"

    __str__ = __repr__

    def __reduce_ex__(self, protocol: object) -> Any:
        """Pickle as the public name ``sklearn_seqbm.END`` or ``sklearn_seqbm.UNKNOWN``."""
        return self.name


END = Sentinel.END
UNKNOWN = Sentinel.UNKNOWN
