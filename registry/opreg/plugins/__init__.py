"""What a plugin may offer, how it is found, and how its failures are kept from the rest."""
