"""The optimisation problems that the methods solve."""
