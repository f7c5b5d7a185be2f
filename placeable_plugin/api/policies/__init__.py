"""Who may do what. Operators override these rules in Nova's policy file."""
