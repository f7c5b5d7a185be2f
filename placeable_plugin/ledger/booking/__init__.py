"""Creates and changes claims, all or nothing and under lock."""
