"""What compiled code can call: Python's built-ins, `math` and NumPy, in Hypha's primitives."""
