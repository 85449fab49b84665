"""A module for each method of `Expr` that needs periods. Its `bind` takes that method's arguments."""
