"""Reading, writing, generating and describing tensors."""
