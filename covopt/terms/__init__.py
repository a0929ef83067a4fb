"""Terms: the functions and sets that a declaration is compiled into."""
