"""Each operation once, with typed input and output. `catalog` lists them."""
