"""Judging an answer outside its solver: bounds, residuals, entries, edges and rays."""
