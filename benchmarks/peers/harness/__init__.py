"""Runs trilby and its peers on the same data, checks their results and compares their times."""
