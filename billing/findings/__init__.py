"""What an account's records prove or suggest, before any of the shop's rules apply."""
