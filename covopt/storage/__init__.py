"""Saved results: writing them, reading them back, and checking their claims."""

from covopt.storage.saved import load, save, verify

__all__ = ["load", "save", "verify"]
