"""Plumbing: linear algebra, compilation, memory, threads, text, files and errors."""
