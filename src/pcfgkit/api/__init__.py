"""The public names, one module per area. Use them as `pcfgkit.<name>`."""

# ruff: noqa: F403
from pcfgkit.api.brackets import *
from pcfgkit.api.core import *
from pcfgkit.api.decoding import *
from pcfgkit.api.files import *
from pcfgkit.api.hmm import *
from pcfgkit.api.pictures import *
from pcfgkit.api.prefixes import *
from pcfgkit.api.rna import *
from pcfgkit.api.training import *
from pcfgkit.api.treebanks import *
