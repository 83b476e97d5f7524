"""What a device does, in NumPy alone. Each module is the reference that some of the generated C is tested against."""
