from torch_contract import Contract

from pcfgkit.torch import PCFG


class TestDense(Contract):
    layer = PCFG

    def rule_shapes(self, size, tags):
        return [(size, size + tags, size + tags)]

    def log_rules(self, rules):
        return rules
