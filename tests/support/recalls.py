"""Notes to recall, and a goal that finds the first of them with the `endpoint` fixture."""

CENTS = ("Refund amounts are integer cents", "Floats lost a cent when refund amounts were rounded.", [])
CARTS = ("Carts live in a table", "Redis lost them at each restart.", ["src/cart.py"])
GOAL = "Refund amounts lost a cent when they were rounded as floats"
