"""Tests of the comparison's own logic. They need NumPy, but no peer and no trilby."""
