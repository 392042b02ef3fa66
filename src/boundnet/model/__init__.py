"""The fitted `Model`, and everything that reads only it."""
