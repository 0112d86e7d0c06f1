"""What a ticket is about, which fixes the tools that the agent gets."""

from typing import Literal, get_args

Lane = Literal["billing", "orders", "general"]
LANES: tuple[Lane, ...] = get_args(Lane)
