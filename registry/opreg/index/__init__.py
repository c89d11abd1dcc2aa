"""The index of loaded definitions, which spares a query from parsing them."""
