"""The five concepts (pilot, problem, solver, certificate, registry), results and errors."""
