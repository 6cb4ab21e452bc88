class DenseEngine:
    def __init__(self, grammar):
        pass

    def cost(self, batch, query):
        return None
