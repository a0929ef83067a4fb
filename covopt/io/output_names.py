"""The names of the files in an output folder."""

CERTIFICATE, COMPARISON = "certificate.json", "comparison.csv"

FILES = ("estimate.csv", "solution.csv", "edges.csv", CERTIFICATE)
# Further files, and the details of a result that they hold where it has them.
EXTRA_FILES = {"parameters.csv": "parameter_table", "mean.csv": "mean_table", "tree.nwk": "newick"}
ALL_FILES = (*FILES, *EXTRA_FILES)

COMPARISON_FILES = (COMPARISON, "accuracy.png", "profile.png")
