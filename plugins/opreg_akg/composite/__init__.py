"""The front end for AKG's composite JSON."""
