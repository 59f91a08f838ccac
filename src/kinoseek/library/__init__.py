"""What a library stores. Each table has one module here, and no other module sends it SQL."""
