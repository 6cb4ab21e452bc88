"""Inside and outside a width at a time: one sum over splits, then torch's matrix products.

The low-rank and simple forms run here on every device, and the dense form on a GPU.
"""
