"""One module for each family of operators, with a function `cases` that yields `Case`s."""
