"""The public names. Use them as `pcfgkit.<name>`."""

from pcfgkit.api import core, decoding, pictures, prefixes
from pcfgkit.api.core import *  # noqa: F403
from pcfgkit.api.decoding import *  # noqa: F403
from pcfgkit.api.pictures import *  # noqa: F403
from pcfgkit.api.prefixes import *  # noqa: F403

__all__: list[str] = []
__all__ += core.__all__
__all__ += decoding.__all__
__all__ += pictures.__all__
__all__ += prefixes.__all__
