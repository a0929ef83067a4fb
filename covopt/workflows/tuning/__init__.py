"""Paths, the rules that choose a penalty, and the stability of a graph."""
