"""Making a competition and checking it, before students meet it."""
