"""A model of a training job in SimPy, to check the product's simulation against.

It was written from the definitions alone, and must import nothing from the product.
"""
