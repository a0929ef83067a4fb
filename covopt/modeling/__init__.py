"""From a cvxpy declaration and the user's additions to terms, and to a conic form."""
